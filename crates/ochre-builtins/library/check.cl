// Counts a checked kernel's faults on a device that cannot call the host. ochre-check's protocol.rs describes the table.

#define ENTRIES 512
#define ENTRY_WORDS 9

// The first to find a fault claims an entry and fills it in. The host reads the table once the kernel has ended.
__attribute__((plain_name, noinline, cold)) void __check_fault(ulong address, ulong fault, ulong tag, ulong offset,
                                                               ulong size, ulong x, ulong y, ulong z) {
    global ulong *table = (global ulong *)address;
    ulong key = (fault + 1) * 0x9e3779b97f4a7c15ul + tag | 1ul << 63;
    for (uint tries = 0; tries < ENTRIES; tries++) {
        global ulong *entry = table + 1 + ((uint)(key >> 40) + tries) % ENTRIES * ENTRY_WORDS;
        ulong owner = __ir_atomic_compare_exchange(entry, 0ul, key, memory_order_relaxed, memory_scope_device);
        if (owner == 0) {
            entry[2] = fault, entry[3] = tag, entry[4] = offset, entry[5] = size;
            entry[6] = x, entry[7] = y, entry[8] = z;
            __ir_atomic_add(table, 1ul, memory_order_relaxed, memory_scope_device);
        }
        if (owner == 0 || owner == key) {
            __ir_atomic_add(entry + 1, 1ul, memory_order_relaxed, memory_scope_device);
            return;
        }
    }
}
