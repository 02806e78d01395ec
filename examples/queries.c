/* Asks a platform, its devices and a context about themselves, then makes a mistake to hear it explained. */
#include "check.h"

static void show_platform_text(cl_platform_id platform, cl_platform_info query, const char *label) {
    size_t size;
    CHECK(clGetPlatformInfo(platform, query, 0, NULL, &size));
    char *text = malloc(size);
    CHECK(clGetPlatformInfo(platform, query, size, text, NULL));
    printf("%-22s%s\n", label, text);
    free(text);
}

static void show_device_text(cl_device_id device, cl_device_info query, const char *label) {
    size_t size;
    CHECK(clGetDeviceInfo(device, query, 0, NULL, &size));
    char *text = malloc(size);
    CHECK(clGetDeviceInfo(device, query, size, text, NULL));
    printf("%-22s%s\n", label, text);
    free(text);
}

static void show_device(cl_device_id device) {
    cl_device_type type;
    cl_uint units;
    cl_ulong global_memory, local_memory;
    size_t group_size, item_sizes[3];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof global_memory, &global_memory, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local_memory, &local_memory, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group_size, &group_size, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof item_sizes, item_sizes, NULL));

    show_device_text(device, CL_DEVICE_NAME, "Device");
    show_device_text(device, CL_DEVICE_OPENCL_C_VERSION, "  language");
    printf("  type                %s\n", type & CL_DEVICE_TYPE_GPU ? "GPU" : type & CL_DEVICE_TYPE_CPU ? "CPU" : "other");
    printf("  compute units       %u\n", units);
    printf("  global memory       %lu MiB\n", (unsigned long)(global_memory >> 20));
    printf("  local memory        %lu KiB\n", (unsigned long)(local_memory >> 10));
    printf("  largest work-group  %zu, within %zu x %zu x %zu\n", group_size, item_sizes[0], item_sizes[1],
           item_sizes[2]);
}

static void CL_CALLBACK explain(const char *sentence, const void *details, size_t size, void *heard) {
    (void)details;
    (void)size;
    printf("The driver explains: %s\n", sentence);
    ++*(int *)heard;
}

int main(void) {
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    show_platform_text(platform, CL_PLATFORM_NAME, "Platform");
    show_platform_text(platform, CL_PLATFORM_VENDOR, "  vendor");
    show_platform_text(platform, CL_PLATFORM_VERSION, "  version");
    show_platform_text(platform, CL_PLATFORM_PROFILE, "  profile");

    cl_uint count;
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count));
    cl_device_id *devices = malloc(count * sizeof *devices);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices, NULL));
    for (cl_uint i = 0; i < count; i++) show_device(devices[i]);

    cl_int status;
    int heard = 0;
    cl_context context = clCreateContext(NULL, count, devices, explain, &heard, &status);
    CHECK(status);
    cl_uint members, references;
    CHECK(clRetainContext(context));
    CHECK(clGetContextInfo(context, CL_CONTEXT_NUM_DEVICES, sizeof members, &members, NULL));
    CHECK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof references, &references, NULL));
    CHECK(clReleaseContext(context));
    printf("Context\n  devices             %u\n  references          %u\n", members, references);

    printf("Asking for a buffer of no bytes.\n");
    clCreateBuffer(context, CL_MEM_READ_WRITE, 0, NULL, &status);
    printf("The call gives error %d.\n", status);

    CHECK(clReleaseContext(context));
    free(devices);
    int right = members == count && references == 2 && status == CL_INVALID_BUFFER_SIZE && heard == 1;
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
