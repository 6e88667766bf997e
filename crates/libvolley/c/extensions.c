/* The extensions that every C library exports, under the names that Open MPI and MPICH give them. */

int volley_supports_cuda(void);
int volley_argument_error(void);

int MPIX_Query_cuda_support(void) { return volley_supports_cuda(); }
int MPIX_Query_hip_support(void) { return 0; }
int MPIX_Query_rocm_support(void) { return 0; }
int MPIX_Query_ze_support(void) { return 0; }

/* The types are CUDA, Level Zero and HIP. */
int MPIX_GPU_query_support(int gpu_type, int *is_supported) {
    enum { CUDA = 0, TYPES = 3, SUCCESS = 0 };
    if (gpu_type < 0 || gpu_type >= TYPES || !is_supported) return volley_argument_error();
    *is_supported = gpu_type == CUDA && volley_supports_cuda();
    return SUCCESS;
}
