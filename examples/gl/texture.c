/* A kernel fills a texture, and OpenGL ES draws it at twice its size. The picture is checked, and saved as texture.ppm.
 *
 * It needs no window. A program with one passes its own display and context in the same two properties. */
#include "../check.h"
#include <CL/cl_gl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl3.h>

enum { SIZE = 256, PICTURE = 2 * SIZE, FRAMES = 3 };

static const char *kernel_source =
    "__kernel void paint(__write_only image2d_t texture, int frame) {\n"
    "    int x = get_global_id(0), y = get_global_id(1);\n"
    "    int4 color = (int4)(x, y, (x ^ y) + 40 * frame, 255) & 255;\n"
    "    write_imagef(texture, (int2)(x, y), convert_float4(color) / 255);\n"
    "}\n";

/* One triangle that covers the picture. */
static const char *vertex_source =
    "#version 300 es\n"
    "out vec2 place;\n"
    "void main() {\n"
    "    place = vec2(gl_VertexID & 2, gl_VertexID << 1 & 2);\n"
    "    gl_Position = vec4(2.0 * place - 1.0, 0, 1);\n"
    "}\n";

static const char *fragment_source =
    "#version 300 es\n"
    "precision highp float;\n"
    "uniform highp sampler2D painted;\n"
    "in vec2 place;\n"
    "out vec4 color;\n"
    "void main() { color = texture(painted, place); }\n";

static void require(int holds, const char *failure) {
    if (!holds) {
        fprintf(stderr, "%s\n", failure);
        exit(EXIT_FAILURE);
    }
}

/* The display of the first device that EGL can start. */
static EGLDisplay open_display(void) {
    PFNEGLQUERYDEVICESEXTPROC query_devices = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[16];
    EGLint count = 0;
    require(query_devices && query_devices(16, devices, &count), "EGL lists no devices");
    for (int i = 0; i < count; i++) {
        EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL);
        if (eglInitialize(display, NULL, NULL)) return display;
    }
    return EGL_NO_DISPLAY;
}

static void add_shader(GLuint program, GLenum stage, const char *source) {
    GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

/* Gets ready to draw a new texture into a framebuffer, and returns the texture. */
static GLuint set_up_drawing(void) {
    GLuint texture, renderbuffer, framebuffer, program = glCreateProgram();
    add_shader(program, GL_VERTEX_SHADER, vertex_source);
    add_shader(program, GL_FRAGMENT_SHADER, fragment_source);
    glLinkProgram(program);
    glUseProgram(program);

    glGenRenderbuffers(1, &renderbuffer);
    glBindRenderbuffer(GL_RENDERBUFFER, renderbuffer);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, PICTURE, PICTURE);
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, renderbuffer);
    glViewport(0, 0, PICTURE, PICTURE);

    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, SIZE, SIZE);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    require(glGetError() == GL_NO_ERROR, "OpenGL ES cannot set up the drawing");
    return texture;
}

static int count_wrong(GLubyte picture[PICTURE][PICTURE][4], int frame) {
    int wrong = 0;
    for (int row = 0; row < PICTURE; row++)
        for (int column = 0; column < PICTURE; column++) {
            const GLubyte *pixel = picture[row][column];
            int x = column / 2, y = row / 2;
            wrong += pixel[0] != x || pixel[1] != y || pixel[2] != (((x ^ y) + 40 * frame) & 255);
        }
    return wrong;
}

static void save(const char *path, GLubyte picture[PICTURE][PICTURE][4]) {
    FILE *file = fopen(path, "wb");
    require(file != NULL, "the picture's file cannot be made");
    fprintf(file, "P6 %d %d 255\n", PICTURE, PICTURE);
    for (int row = PICTURE - 1; row >= 0; row--)
        for (int column = 0; column < PICTURE; column++) fwrite(picture[row][column], 1, 3, file);
    require(fclose(file) == 0, "the picture cannot be written");
}

int main(void) {
    static GLubyte picture[PICTURE][PICTURE][4];
    EGLDisplay display = open_display();
    EGLint attributes[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
    EGLContext gl_context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, attributes);
    require(gl_context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, gl_context), "EGL makes no context");
    GLuint texture = set_up_drawing();

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    cl_context_properties properties[] = {
        CL_GL_CONTEXT_KHR,  (cl_context_properties)gl_context,
        CL_EGL_DISPLAY_KHR, (cl_context_properties)display,
        0,
    };
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    CHECK(status);
    cl_mem image = clCreateFromGLTexture(context, CL_MEM_WRITE_ONLY, GL_TEXTURE_2D, 0, texture, &status);
    CHECK(status);
    cl_program program = clCreateProgramWithSource(context, 1, &kernel_source, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "paint", &status);
    CHECK(status);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &image));

    int wrong = 0;
    for (cl_int frame = 0; frame < FRAMES; frame++) {
        size_t global_size[] = {SIZE, SIZE};
        CHECK(clSetKernelArg(kernel, 1, sizeof frame, &frame));
        /* Each side finishes before the other takes the texture: that works with every driver. */
        glFinish();
        CHECK(clEnqueueAcquireGLObjects(queue, 1, &image, 0, NULL, NULL));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global_size, NULL, 0, NULL, NULL));
        CHECK(clEnqueueReleaseGLObjects(queue, 1, &image, 0, NULL, NULL));
        CHECK(clFinish(queue));

        glBindTexture(GL_TEXTURE_2D, texture);
        glDrawArrays(GL_TRIANGLES, 0, 3);
        glReadPixels(0, 0, PICTURE, PICTURE, GL_RGBA, GL_UNSIGNED_BYTE, picture);
        wrong += count_wrong(picture, frame);
    }
    printf("%s drew %d frames, with %d wrong pixels\n", glGetString(GL_RENDERER), FRAMES, wrong);
    save("texture.ppm", picture);

    CHECK(clReleaseMemObject(image));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglTerminate(display);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
