/* Volley's extensions to MPI, under the names that Open MPI and MPICH give them. */
#ifndef MPI_EXT_H
#define MPI_EXT_H

/* Every build takes CUDA memory. Whether this machine has any is for MPIX_Query_cuda_support to say. */
#define MPIX_CUDA_AWARE_SUPPORT 1
#define MPIX_ROCM_AWARE_SUPPORT 0
#define OMPI_HAVE_MPI_EXT_CUDA 1

#define MPIX_GPU_SUPPORT_CUDA 0
#define MPIX_GPU_SUPPORT_ZE 1
#define MPIX_GPU_SUPPORT_HIP 2

#ifdef __cplusplus
extern "C" {
#endif

/* These may be called at any time. */
int MPIX_Query_cuda_support(void);
int MPIX_Query_hip_support(void);
int MPIX_Query_rocm_support(void);
int MPIX_Query_ze_support(void);
int MPIX_GPU_query_support(int gpu_type, int *is_supported);

#ifdef __cplusplus
}
#endif

#endif
