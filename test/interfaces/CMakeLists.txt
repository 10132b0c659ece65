cmake_minimum_required(VERSION 3.16)
project(bt_test_interfaces)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(nav_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} action/Drive.action action/Grip.action msg/Gauge.msg srv/Plan.srv
  DEPENDENCIES builtin_interfaces geometry_msgs nav_msgs)

ament_package()
