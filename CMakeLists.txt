cmake_minimum_required(VERSION 3.16)
project(bt_executor)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)

file(GLOB interfaces RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces)
# CMake refuses to export an include folder inside the source tree, where the private ROS keeps numpy's.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endif()

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
set(CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
# Cargo runs in the source folder so that it reads .cargo/config.toml.
add_custom_target(programs ALL
  COMMAND "${CARGO}" build --release --locked --bins --target-dir "${CARGO_TARGET_DIR}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL)

install(PROGRAMS "${CARGO_TARGET_DIR}/release/bt_executor" "${CARGO_TARGET_DIR}/release/bt"
  DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS "${CARGO_TARGET_DIR}/release/bt" DESTINATION bin)
install(DIRECTORY demo/ DESTINATION lib/${PROJECT_NAME} USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config launch trees DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
