// `vload_half` and `vstore_half` at every width, alignment and rounding mode.

// One kind of store in each rounding mode, from float and from double.
#define STORES(kind, n) STORES_FROM(kind, float, n) STORES_FROM(kind, double, n)
#define STORES_FROM(kind, From, n) \
    kind(From, n, ) kind(From, n, _rte) kind(From, n, _rtz) kind(From, n, _rtp) kind(From, n, _rtn)

#define SCALAR_STORE(From, n, mode) \
    void vstore_half##mode(From data, size_t offset, half *p) { p[offset] = convert_half##mode(data); }

#define VECTOR_STORE(From, n, mode)                                    \
    void vstore_half##n##mode(From##n data, size_t offset, half *p) {  \
        vstore##n(convert_half##n##mode(data), offset, p);             \
    }                                                                  \
    void vstorea_half##n##mode(From##n data, size_t offset, half *p) { \
        ((half##n *)p)[offset] = convert_half##n##mode(data);          \
    }

#define VECTOR(n)                                              \
    float##n vload_half##n(size_t offset, const half *p) {     \
        return convert_float##n(vload##n(offset, p));          \
    }                                                          \
    float##n vloada_half##n(size_t offset, const half *p) {    \
        return convert_float##n(((const half##n *)p)[offset]); \
    }                                                          \
    STORES(VECTOR_STORE, n)

float vload_half(size_t offset, const half *p) { return (float)p[offset]; }
STORES(SCALAR_STORE, )
VECTOR(2)
VECTOR(3)
VECTOR(4)
VECTOR(8)
VECTOR(16)
