// The write functions of the image type IMAGE.

#if IS_DEPTH
WRITES(float, f)
#else
WRITES(float4, f)
WRITES(half4, h)
WRITES(int4, i)
WRITES(uint4, ui)
#endif
