// The read functions of the image type IMAGE.
#if IS_DEPTH

UNSAMPLED_READS(float, f, .x)
SAMPLED_READS(float, f, .x, FILTERED)

#else

UNSAMPLED_READS(float4, f, )
UNSAMPLED_READS(half4, h, )
UNSAMPLED_READS(int4, i, )
UNSAMPLED_READS(uint4, ui, )

#if IS_SAMPLED
SAMPLED_READS(float4, f, , FILTERED)
SAMPLED_READS(half4, h, , convert_half4(FILTERED))
SAMPLED_READS(int4, i, , decode_i((Image)image, NEAREST))
SAMPLED_READS(uint4, ui, , decode_ui((Image)image, NEAREST))
#endif

#endif
