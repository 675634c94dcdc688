cmake_minimum_required(VERSION 3.20...4.0)
project(example LANGUAGES CXX)

find_package(optinfer REQUIRED)
add_executable(example main.cpp)
target_link_libraries(example PRIVATE optinfer::core)
