# The CUDA device is a module that core/open_device.cc loads at run time, so no program links CUDA.
if(NOT TERCET_CUDA)
  return()
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "nvcc was not found: building for the CPU alone")
  return()
endif()

# Machine code for Ampere and Ada, Hopper, and both kinds of Blackwell, which nvcc knows from 12.8. The driver
# compiles PTX for any other card from Turing on.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(architectures 75-virtual 80 90-real)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_cards)
  if(known_cards MATCHES "sm_120")
    list(APPEND architectures 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "CUDA architectures")
endif()
enable_language(CUDA)
# Machine code for 9.0 runs on Hopper alone, so it may as well have Hopper's own instructions.
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^90-real$" "90a-real")
find_package(CUDAToolkit 12)
if(NOT TARGET CUDA::cublas OR NOT TARGET CUDA::curand)
  message(STATUS "CUDA 12 or later with cuBLAS and cuRAND was not found: building for the CPU alone")
  return()
endif()

set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows this flag only from 3.25.2.
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)

# gpu_library(TARGET KIND SOURCE...)
function(gpu_library target kind)
  add_library(${target} ${kind} ${ARGN})
  set_target_properties(${target} PROPERTIES
    CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  set(options -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers)
  if(TERCET_WERROR)
    list(APPEND options --Werror=all-warnings)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${options}>")
  target_link_libraries(${target} PRIVATE CUDA::cublas)
endfunction()

# The float kernels, for the module and for the C library.
file(GLOB float_sources CONFIGURE_DEPENDS floats/*.cu)
gpu_library(tercet_floats STATIC ${float_sources})

# Those on 16-bit numbers need compute capability 8.0, and lose nothing to fast arithmetic.
file(GLOB tiled_sources CONFIGURE_DEPENDS tiled/*.cu)
gpu_library(tercet_tiled STATIC ${tiled_sources})
target_compile_options(tercet_tiled PRIVATE --use_fast_math)
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^75-virtual$" "80-virtual" OUTPUT_VARIABLE tiled_architectures)
if("80" IN_LIST tiled_architectures)
  list(REMOVE_ITEM tiled_architectures 80-virtual)
endif()
set_target_properties(tercet_tiled PROPERTIES CUDA_ARCHITECTURES "${tiled_architectures}")

file(GLOB module_sources CONFIGURE_DEPENDS *.cu)
gpu_library(tercet_cuda MODULE ${module_sources})
target_compile_definitions(tercet_cuda PRIVATE TERCET_VERSION="${PROJECT_VERSION}")
target_link_libraries(tercet_cuda PRIVATE tercet_floats tercet_core ${CMAKE_DL_LIBS})

file(GLOB c_sources CONFIGURE_DEPENDS c_api/*.cc)
gpu_library(tercet_kernels SHARED ${c_sources})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/c_api/exports.map)
set_target_properties(tercet_kernels PROPERTIES SOVERSION 1 EXPORT_NAME kernels LINK_DEPENDS ${exports})
target_include_directories(tercet_kernels INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(tercet_kernels PRIVATE tercet_floats tercet_tiled CUDA::cudart_static)
target_link_options(tercet_kernels PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
