/* Draws the Mandelbrot set into mandelbrot.png, and times the kernel against a plain loop in C. */
#include "check.h"
#include <math.h>
#include <time.h>
#include <zlib.h>

enum { WIDTH = 1536, HEIGHT = 1024, LIMIT = 400 };
static const float STEP = 3.0f / WIDTH;

static const char *source =
    "#pragma OPENCL FP_CONTRACT OFF\n" /* Round as the loop in C does, so that the two can be compared. */
    "__kernel void escape(__global int *turns, float step, int limit) {\n"
    "    int column = get_global_id(0), row = get_global_id(1), turn = 0;\n"
    "    float cx = column * step - 2.125f, cy = row * step - 1.0f, x = 0, y = 0;\n"
    "    for (; turn < limit && x * x + y * y <= 4; turn++) {\n"
    "        float next = x * x - y * y + cx;\n"
    "        y = 2 * x * y + cy;\n"
    "        x = next;\n"
    "    }\n"
    "    turns[row * get_global_size(0) + column] = turn;\n"
    "}\n";

static int escape(int column, int row) {
    int turn = 0;
    float cx = column * STEP - 2.125f, cy = row * STEP - 1.0f, x = 0, y = 0;
    for (; turn < LIMIT && x * x + y * y <= 4; turn++) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
    }
    return turn;
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void put_number(unsigned char *to, unsigned long number) {
    for (int i = 0; i < 4; i++) to[i] = number >> (24 - 8 * i);
}

static void write_chunk(FILE *file, const char *kind, const unsigned char *data, size_t size) {
    unsigned char length[4], sum[4];
    put_number(length, size);
    put_number(sum, crc32(crc32(0, (const unsigned char *)kind, 4), data, size));
    fwrite(length, 1, 4, file);
    fwrite(kind, 1, 4, file);
    fwrite(data, 1, size, file);
    fwrite(sum, 1, 4, file);
}

/* Returns whether the file was written. */
static int write_png(const char *path, const cl_int *turns) {
    /* Each row is a byte for its filter, none here, and then an index into the palette for each pixel. */
    static unsigned char rows[HEIGHT][1 + WIDTH], packed[2 * sizeof rows], palette[256][3];
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        rows[i / WIDTH][1 + i % WIDTH] = turns[i] == LIMIT ? 0 : 1 + 254 * sqrt((double)turns[i] / LIMIT);
    }
    for (int i = 0; i < 256; i++) {
        palette[i][0] = 255 * pow(i / 255.0, 0.45);
        palette[i][1] = 245 * pow(i / 255.0, 0.85);
        palette[i][2] = 220 * pow(i / 255.0, 1.8);
    }
    uLongf packed_size = sizeof packed;
    if (compress(packed, &packed_size, &rows[0][0], sizeof rows) != Z_OK) return 0;

    unsigned char header[13] = {[8] = 8 /* bits */, [9] = 3 /* with a palette */};
    put_number(header, WIDTH);
    put_number(header + 4, HEIGHT);
    FILE *file = fopen(path, "wb");
    if (!file) return 0;
    fputs("\x89PNG\r\n\x1a\n", file);
    write_chunk(file, "IHDR", header, sizeof header);
    write_chunk(file, "PLTE", &palette[0][0], sizeof palette);
    write_chunk(file, "IDAT", packed, packed_size);
    write_chunk(file, "IEND", header, 0);
    int failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

int main(void) {
    static cl_int turns[WIDTH * HEIGHT];
    cl_int status, limit = LIMIT;
    cl_platform_id platform;
    cl_device_id device;
    char name[256];
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    CHECK(status);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof turns, NULL, &status);
    CHECK(status);

    double start = milliseconds();
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "escape", &status);
    CHECK(status);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    CHECK(clSetKernelArg(kernel, 1, sizeof STEP, &STEP));
    CHECK(clSetKernelArg(kernel, 2, sizeof limit, &limit));

    size_t global_size[] = {WIDTH, HEIGHT};
    double ends[2];
    for (int launch = 0; launch < 2; launch++) {
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global_size, NULL, 0, NULL, NULL));
        CHECK(clFinish(queue));
        ends[launch] = milliseconds();
    }
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof turns, turns, 0, NULL, NULL));

    int wrong = 0;
    double loop_start = milliseconds();
    for (int i = 0; i < WIDTH * HEIGHT; i++) wrong += turns[i] != escape(i % WIDTH, i / WIDTH);
    double loop_time = milliseconds() - loop_start;

    printf("%d x %d pixels on %s\n", WIDTH, HEIGHT, name);
    printf("  build and first launch %8.1f ms\n", ends[0] - start);
    printf("  second launch          %8.1f ms\n", ends[1] - ends[0]);
    printf("  a plain loop in C      %8.1f ms\n", loop_time);
    printf("%d pixels differ between the two\n", wrong);

    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    if (!write_png("mandelbrot.png", turns)) {
        perror("mandelbrot.png");
        return EXIT_FAILURE;
    }
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
