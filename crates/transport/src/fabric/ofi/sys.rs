//! The part of libfabric's interface that is used. Most of its calls are inline jumps through tables.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

use crate::fabric::foreign::{declare, functions};

type Any = *mut c_void;
type Unused = usize;
type Open<Attributes, Object> = unsafe extern "C" fn(*mut fid_domain, *mut Attributes, *mut *mut Object, Any) -> c_int;

declare! {
    const FI_MSG: u64 = 1 << 1;
    const FI_RMA: u64 = 1 << 2;
    const FI_TAGGED: u64 = 1 << 3;
    const FI_READ: u64 = 1 << 8;
    const FI_WRITE: u64 = 1 << 9;
    const FI_RECV: u64 = 1 << 10;
    const FI_SEND: u64 = 1 << 11;
    const FI_REMOTE_READ: u64 = 1 << 12;
    const FI_REMOTE_WRITE: u64 = 1 << 13;
    const FI_COMPLETION: u64 = 1 << 24;
    const FI_DELIVERY_COMPLETE: u64 = 1 << 28;
    const FI_HMEM: u64 = 1 << 47;
    const FI_REMOTE_COMM: u64 = 1 << 52;
    const FI_CONTEXT2: u64 = 1 << 52;
    const FI_CONTEXT: u64 = 1 << 59;
    const FI_ADDR_UNSPEC: u64 = u64::MAX;
    const FI_KEY_NOTAVAIL: u64 = u64::MAX;
    const FI_MR_LOCAL: c_int = 1 << 2;
    const FI_MR_VIRT_ADDR: c_int = 1 << 4;
    const FI_MR_ALLOCATED: c_int = 1 << 5;
    const FI_MR_PROV_KEY: c_int = 1 << 6;
    const FI_MR_ENDPOINT: c_int = 1 << 9;
    const FI_MR_HMEM: c_int = 1 << 10;
    const FI_EP_RDM: c_int = 3;
    const FI_THREAD_DOMAIN: c_int = 3;
    const FI_PROGRESS_MANUAL: c_int = 2;
    const FI_RM_ENABLED: c_int = 2;
    const FI_AV_TABLE: c_int = 2;
    const FI_CQ_FORMAT_MSG: c_int = 2;
    const FI_WAIT_NONE: c_int = 0;
    const FI_WAIT_FD: c_int = 3;
    const FI_GETWAIT: c_int = 5;
    const FI_ENABLE: c_int = 6;
    const FI_HMEM_CUDA: c_int = 1;
    const FI_EAGAIN: c_int = libc::EAGAIN;
    const FI_ENOMEM: c_int = libc::ENOMEM;
    const FI_ENODATA: c_int = libc::ENODATA;
    const FI_ECANCELED: c_int = libc::ECANCELED;
    const FI_EAVAIL: c_int = 259;
    const FI_ETRUNC: c_int = 265;

    struct fi_info as "struct fi_info" {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, _addresses: [Unused; 5],
        tx_attr: *mut fi_tx_attr, rx_attr: *mut fi_rx_attr, ep_attr: *mut fi_ep_attr,
        domain_attr: *mut fi_domain_attr, fabric_attr: *mut fi_fabric_attr,
    }
    struct fi_tx_attr as "struct fi_tx_attr" { _flags: [u64; 5], inject_size: usize, size: usize }
    struct fi_rx_attr as "struct fi_rx_attr" { _flags: [u64; 6], size: usize }
    struct fi_ep_attr as "struct fi_ep_attr" { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize }
    struct fi_domain_attr as "struct fi_domain_attr" {
        _domain: Unused, name: *const c_char, threading: c_int, _control_progress: c_int, data_progress: c_int,
        resource_mgmt: c_int, av_type: c_int, mr_mode: c_int,
    }
    struct fi_fabric_attr as "struct fi_fabric_attr" { _fabric: Unused, name: *const c_char, prov_name: *const c_char }

    struct fid as "struct fid" { _class: [Unused; 2], ops: *const fi_ops }
    struct fi_ops as "struct fi_ops" {
        _size: Unused,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, Any) -> c_int,
    }

    struct fid_fabric as "struct fid_fabric" { fid: fid, ops: *const fi_ops_fabric }
    struct fi_ops_fabric as "struct fi_ops_fabric" {
        _size: Unused,
        domain: unsafe extern "C" fn(*mut fid_fabric, *mut fi_info, *mut *mut fid_domain, Any) -> c_int,
        _others: [Unused; 3],
        trywait: unsafe extern "C" fn(*mut fid_fabric, *mut *mut fid, c_int) -> c_int,
    }

    struct fid_domain as "struct fid_domain" { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    struct fi_ops_domain as "struct fi_ops_domain" {
        _size: Unused, av_open: Open<fi_av_attr, fid_av>, cq_open: Open<fi_cq_attr, fid_cq>, endpoint: Open<fi_info, fid_ep>,
    }

    struct fid_mr as "struct fid_mr" { fid: fid, mem_desc: Any, key: u64 }
    struct fi_ops_mr as "struct fi_ops_mr" {
        _others: [Unused; 3],
        regattr: unsafe extern "C" fn(*mut fid, *const fi_mr_attr, u64, *mut *mut fid_mr) -> c_int,
    }
    struct fi_mr_attr as "struct fi_mr_attr" {
        mr_iov: *const libc::iovec, iov_count: usize, access: u64, _offset: u64, requested_key: u64, _others: [Unused; 3],
        iface: c_int, device: u64, _later: [Unused; 8],
    }

    struct fid_av as "struct fid_av" { fid: fid, ops: *const fi_ops_av }
    struct fi_av_attr as "struct fi_av_attr" { r#type: c_int, _bits: c_int, count: usize, _others: [Unused; 4] }
    struct fi_ops_av as "struct fi_ops_av" {
        _size: Unused,
        insert: unsafe extern "C" fn(*mut fid_av, *const c_void, usize, *mut u64, u64, Any) -> c_int,
    }

    struct fid_cq as "struct fid_cq" { fid: fid, ops: *const fi_ops_cq }
    struct fi_cq_attr as "struct fi_cq_attr" { size: usize, _flags: u64, format: c_int, wait_obj: c_int, _others: [Unused; 2] }
    struct fi_cq_msg_entry as "struct fi_cq_msg_entry" { op_context: Any, _flags: u64, len: usize }
    struct fi_cq_err_entry as "struct fi_cq_err_entry" {
        op_context: Any, _others: [Unused; 6], err: c_int, prov_errno: c_int, err_data: Any, _later: [Unused; 4],
    }
    struct fi_ops_cq as "struct fi_ops_cq" {
        _size: Unused,
        read: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize,
        _readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
        _others: [Unused; 3],
        strerror: unsafe extern "C" fn(*mut fid_cq, c_int, Any, *mut c_char, usize) -> *const c_char,
    }

    struct fid_ep as "struct fid_ep" {
        fid: fid, _ops: Unused, cm: *const fi_ops_cm, msg: *const fi_ops_msg, rma: *const fi_ops_rma,
        tagged: *const fi_ops_tagged,
    }
    struct fi_ops_cm as "struct fi_ops_cm" {
        _others: [Unused; 2], getname: unsafe extern "C" fn(*mut fid, *mut u8, *mut usize) -> c_int,
    }
    struct fi_ops_msg as "struct fi_ops_msg" {
        _size: Unused,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Any, u64, Any) -> isize,
        _recvs: [Unused; 2],
        send: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, Any, u64, Any) -> isize,
        _sends: [Unused; 2],
        inject: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, u64) -> isize,
    }
    struct fi_ops_tagged as "struct fi_ops_tagged" {
        _size: Unused,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Any, u64, u64, u64, Any) -> isize,
        _recvs: [Unused; 2],
        send: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, Any, u64, u64, Any) -> isize,
    }
    struct fi_ops_rma as "struct fi_ops_rma" {
        _size: Unused,
        read: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Any, u64, u64, u64, Any) -> isize,
        _others: [Unused; 4],
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
    }
    struct fi_rma_iov as "struct fi_rma_iov" { addr: u64, len: usize, key: u64 }
    struct fi_msg_rma as "struct fi_msg_rma" {
        msg_iov: *const libc::iovec, desc: *mut Any, iov_count: usize, addr: u64, rma_iov: *const fi_rma_iov,
        rma_iov_count: usize, context: Any, data: u64,
    }
    struct fi_context2 as "struct fi_context2" { internal: [Unused; 8] }
}

/// The structures that the library reads or writes whole, with the room that they get.
pub const ALLOCATED: [(&str, usize); 7] = [
    ("fi_mr_attr", size_of::<fi_mr_attr>()),
    ("fi_av_attr", size_of::<fi_av_attr>()),
    ("fi_cq_attr", size_of::<fi_cq_attr>()),
    ("fi_cq_msg_entry", size_of::<fi_cq_msg_entry>()),
    ("fi_cq_err_entry", size_of::<fi_cq_err_entry>()),
    ("fi_msg_rma", size_of::<fi_msg_rma>()),
    ("fi_context2", size_of::<fi_context2>()),
];

functions! {
    "libfabric.so.1";
    fn fi_version() -> u32;
    fn fi_getinfo(u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int;
    fn fi_dupinfo(*const fi_info) -> *mut fi_info;
    fn fi_freeinfo(*mut fi_info);
    fn fi_fabric(*mut fi_fabric_attr, *mut *mut fid_fabric, Any) -> c_int;
    fn fi_strerror(c_int) -> *const c_char;
}
