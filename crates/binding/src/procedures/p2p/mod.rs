//! Point-to-point communication and requests.
