// Uses two of a record's eight fields. The second kernel gets each field as an array.
typedef struct { float x, y, z, speed, heat, age, charge, mass; } Particle;

kernel void before(global const Particle *p, global float *energy) {
  int i = get_global_id(0);
  energy[i] = p[i].mass * p[i].speed * p[i].speed;
}

kernel void after(global const float *speed, global const float *mass, global float *energy) {
  int i = get_global_id(0);
  energy[i] = mass[i] * speed[i] * speed[i];
}
