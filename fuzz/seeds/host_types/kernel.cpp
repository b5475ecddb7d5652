// kernel.so is this file, built by `g++ -g -O1 -shared -nostdlib -Wl,-N -fdebug-prefix-map=$PWD=.`.
struct Body { float at[3]; int cell; char flag; Body* next; union { float f; int i; } either; };
struct Arguments { int n; double* weights[2]; };
float variable;
extern "C" void kernel(const Body*, Arguments, unsigned short (*)[4], void*) {}
