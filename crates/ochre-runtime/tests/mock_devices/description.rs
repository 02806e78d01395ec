//! What a mock device says of itself.

use ochre_ir::Target;

use super::{Description, Svm};

pub const CAPACITY: usize = 1 << 20;

pub fn describe(host_memory: bool) -> Description {
    Description {
        name: "mock".into(),
        vendor: "Ochre".into(),
        vendor_id: 0,
        available: true,
        target: Target { sub_group_size: 1, ..Target::GPU },
        target_id: "mock".into(),
        extensions: Vec::new(),
        queries: Vec::new(),
        compute_units: 1,
        divisible: false,
        clock_mhz: 1,
        memory_rate: 0,
        max_work_group_size: 1,
        max_work_item_sizes: [1; 3],
        preferred_work_group_multiple: 1,
        max_groups: [1; 3],
        host_memory,
        svm: Svm::Coarse,
        pipes: false,
        device_queues: false,
        global_memory: CAPACITY as u64,
        max_allocation: CAPACITY as u64,
        error_correction: false,
        cache_size: 0,
        cache_line: 0,
        local_memory: 0,
        dedicated_local_memory: false,
        max_parameter_size: 0,
        timer_resolution: 1,
    }
}
