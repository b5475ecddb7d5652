# A project's own tests, run on a simulator through CTest's launcher. See docs/exec.md.
cmake_minimum_required(VERSION 3.29)
project(row_sum LANGUAGES CUDA)
enable_testing()

add_executable(row_sum_test row_sum_test.cu)
add_test(NAME narrow_rows COMMAND row_sum_test 5 20)
add_test(NAME wide_rows COMMAND row_sum_test 3 1000)
