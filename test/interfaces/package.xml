<?xml version="1.0"?>
<package format="3">
  <name>bt_test_interfaces</name>
  <version>0.1.0</version>
  <description>Types that the executor has never seen, built after it</description>
  <maintainer email="maintainers@bt-executor.example">The bt_executor maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>builtin_interfaces</depend>
  <depend>geometry_msgs</depend>
  <depend>nav_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
