//! The part of UCX's interface that is used.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::fabric::foreign::{declare, functions};

/// A context, worker, endpoint, registration or key.
pub type Handle = *mut c_void;
pub type Status = i8;
/// Null, an error's status, or a request.
pub type Outcome = *mut c_void;
type Any = *mut c_void;
type Unused = usize;
type Params = *const ucp_request_param;

declare! {
    const UCS_OK: Status = 0;
    const UCS_ERR_IO_ERROR: Status = -3;
    const UCS_ERR_NO_MEMORY: Status = -4;
    const UCS_ERR_NO_DEVICE: Status = -14;
    const UCS_ERR_LAST: Status = -100;
    const UCS_THREAD_MODE_SERIALIZED: c_int = 1;
    const UCS_MEMORY_TYPE_HOST: c_int = 0;
    const UCS_MEMORY_TYPE_CUDA: c_int = 1;
    const UCP_FEATURE_TAG: u64 = 1;
    const UCP_FEATURE_RMA: u64 = 1 << 1;
    const UCP_FEATURE_WAKEUP: u64 = 1 << 4;
    const UCP_FEATURE_AM: u64 = 1 << 6;
    const UCP_PARAM_FIELD_FEATURES: u64 = 1;
    const UCP_PARAM_FIELD_ESTIMATED_NUM_EPS: u64 = 1 << 6;
    const UCP_ATTR_FIELD_MEMORY_TYPES: u64 = 1 << 2;
    const UCP_WORKER_PARAM_FIELD_THREAD_MODE: u64 = 1;
    const UCP_WORKER_ATTR_FIELD_ADDRESS: u64 = 1 << 1;
    const UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS: u64 = 1 << 2;
    const UCP_WORKER_ADDRESS_FLAG_NET_ONLY: u32 = 1;
    const UCP_EP_PARAM_FIELD_REMOTE_ADDRESS: u64 = 1;
    const UCP_MEM_MAP_PARAM_FIELD_ADDRESS: u64 = 1;
    const UCP_MEM_MAP_PARAM_FIELD_LENGTH: u64 = 1 << 1;
    const UCP_AM_HANDLER_PARAM_FIELD_ID: u64 = 1;
    const UCP_AM_HANDLER_PARAM_FIELD_FLAGS: u64 = 1 << 1;
    const UCP_AM_HANDLER_PARAM_FIELD_CB: u64 = 1 << 2;
    const UCP_AM_HANDLER_PARAM_FIELD_ARG: u64 = 1 << 3;
    const UCP_AM_FLAG_WHOLE_MSG: u32 = 1;
    const UCP_AM_SEND_FLAG_EAGER: u32 = 1 << 1;
    const UCP_AM_RECV_ATTR_FLAG_RNDV: u64 = 1 << 17;
    const UCP_OP_ATTR_FIELD_CALLBACK: u32 = 1 << 1;
    const UCP_OP_ATTR_FIELD_USER_DATA: u32 = 1 << 2;
    const UCP_OP_ATTR_FIELD_FLAGS: u32 = 1 << 4;
    const UCP_OP_ATTR_FIELD_MEMORY_TYPE: u32 = 1 << 6;

    struct ucp_params as "ucp_params_t" {
        field_mask: u64, features: u64, _others: [Unused; 5], estimated_num_eps: usize, _later: [Unused; 16],
    }
    struct ucp_context_attr as "ucp_context_attr_t" {
        field_mask: u64, _others: [Unused; 2], memory_types: u64, _later: [Unused; 16],
    }
    struct ucp_worker_params as "ucp_worker_params_t" { field_mask: u64, thread_mode: c_int, _later: [Unused; 32] }
    struct ucp_worker_attr as "ucp_worker_attr_t" {
        field_mask: u64, _mode: c_int, address_flags: u32, address: *mut u8, address_length: usize, _later: [Unused; 16],
    }
    struct ucp_ep_params as "ucp_ep_params_t" { field_mask: u64, address: *const u8, _later: [Unused; 24] }
    struct ucp_mem_map_params as "ucp_mem_map_params_t" {
        field_mask: u64, address: *mut u8, length: usize, _later: [Unused; 8],
    }
    struct ucp_am_recv_param as "ucp_am_recv_param_t" { recv_attr: u64 }
    struct ucp_am_handler_param as "ucp_am_handler_param_t" {
        field_mask: u64, id: c_uint, flags: u32,
        cb: unsafe extern "C" fn(Any, *const u8, usize, *const u8, usize, *const ucp_am_recv_param) -> Status,
        arg: Any,
    }
    struct ucp_request_param as "ucp_request_param_t" {
        op_attr_mask: u32, flags: u32, _request: Unused, cb: *const (), _datatype: u64, user_data: Any, _reply: Unused,
        memory_type: c_int, _later: [Unused; 12],
    }
}

/// The structures that are passed to the library, with the room that they get.
pub const ALLOCATED: [(&str, usize); 9] = [
    ("ucs_status_t", size_of::<Status>()),
    ("ucp_params_t", size_of::<ucp_params>()),
    ("ucp_context_attr_t", size_of::<ucp_context_attr>()),
    ("ucp_worker_params_t", size_of::<ucp_worker_params>()),
    ("ucp_worker_attr_t", size_of::<ucp_worker_attr>()),
    ("ucp_ep_params_t", size_of::<ucp_ep_params>()),
    ("ucp_mem_map_params_t", size_of::<ucp_mem_map_params>()),
    ("ucp_am_handler_param_t", size_of::<ucp_am_handler_param>()),
    ("ucp_request_param_t", size_of::<ucp_request_param>()),
];

functions! {
    "libucp.so.0";
    fn ucs_status_string(Status) -> *const c_char;
    fn ucp_get_version_string() -> *const c_char;
    fn ucp_init_version(c_uint, c_uint, *const ucp_params, Handle, *mut Handle) -> Status;
    fn ucp_context_query(Handle, *mut ucp_context_attr) -> Status;
    fn ucp_context_print_info(Handle, *mut libc::FILE);
    fn ucp_worker_create(Handle, *const ucp_worker_params, *mut Handle) -> Status;
    fn ucp_worker_query(Handle, *mut ucp_worker_attr) -> Status;
    fn ucp_worker_release_address(Handle, *mut u8);
    fn ucp_worker_set_am_recv_handler(Handle, *const ucp_am_handler_param) -> Status;
    fn ucp_worker_get_efd(Handle, *mut c_int) -> Status;
    fn ucp_worker_arm(Handle) -> Status;
    fn ucp_worker_progress(Handle) -> c_uint;
    fn ucp_worker_destroy(Handle);
    fn ucp_cleanup(Handle);
    fn ucp_ep_create(Handle, *const ucp_ep_params, *mut Handle) -> Status;
    fn ucp_ep_flush_nbx(Handle, Params) -> Outcome;
    fn ucp_am_send_nbx(Handle, c_uint, *const u8, usize, *const u8, usize, Params) -> Outcome;
    fn ucp_tag_send_nbx(Handle, *const u8, usize, u64, Params) -> Outcome;
    fn ucp_tag_recv_nbx(Handle, *mut u8, usize, u64, u64, Params) -> Outcome;
    fn ucp_put_nbx(Handle, *const u8, usize, u64, Handle, Params) -> Outcome;
    fn ucp_get_nbx(Handle, *mut u8, usize, u64, Handle, Params) -> Outcome;
    fn ucp_request_free(Outcome);
    fn ucp_mem_map(Handle, *const ucp_mem_map_params, *mut Handle) -> Status;
    fn ucp_mem_unmap(Handle, Handle) -> Status;
    fn ucp_rkey_pack(Handle, Handle, *mut *mut u8, *mut usize) -> Status;
    fn ucp_rkey_buffer_release(*mut u8);
    fn ucp_ep_rkey_unpack(Handle, *const u8, *mut Handle) -> Status;
    fn ucp_rkey_destroy(Handle);
}
