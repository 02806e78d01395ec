// A few work-items, whose loops have the parallel work. Floats are still added in the order of the trips.
typedef struct { float x, y, push; } Particle;

kernel void forces(int n, global const float *place, global const uint *skipped, global float *out) {
    Particle near[40];
    for (int j = 0; j < n; j++) near[j] = (Particle){place[j], place[j + 1], 0};
    float energy = 0, least = INFINITY;
    for (int i = get_global_id(0); i < n; i += 2) {
        uint skips = skipped[i];
        for (int j = 0; j < n; j++, skips >>= 1) {
            float dx = near[j].x - place[i], dy = near[j].y - place[i + 1], r2 = dx * dx + dy * dy;
            if (r2 < 900 && !(skips & 1)) {
                float force = dx / (r2 + 1) / sqrt(r2 + 2);
                energy += force * r2;
                least = fmin(least, force);
                near[j].push -= force;
            }
        }
    }
    global float *own = out + 42 * get_global_id(0);
    for (int j = 0; j < n; j++) own[j] = near[j].push;
    own[40] = energy, own[41] = least;
}
// run: global=2 local=1 n=37 place=[0..41] skipped=random(40) out=[0; 84]
// run: global=2 local=1 n=3 place=[0..41] skipped=random(40) out=[0; 84]
// run: global=2 local=1 n=-5 place=[0..41] skipped=random(40) out=[0; 84]
// vectors: has trips, lacks gather

// Regrouped, the ones would add up before they meet the large number. A sum with no steps keeps the sign of its zero.
kernel void in_order(int n, global const float *x, global float *out) {
    float sum = 16777216, untouched = -0.0f;
    for (int i = 0; i < n; i++) {
        sum += 1 / sqrt(x[i]);
        if (x[i] < 0) untouched += sqrt(-x[i]) / x[i];
    }
    out[0] = sum, out[1] = untouched;
}
// run: kernel=in_order global=1 n=35 x=[1; 35] out=[0; 2] -> out=[16777216, 0x80000000]
