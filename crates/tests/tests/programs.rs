//! Runs every C program in `programs/`. See `volley_tests::check_program` for the comments that steer a run.

include!(concat!(env!("OUT_DIR"), "/programs.rs"));
