# One tree and one set of bindings for both robots, and a route for each.

/**/bt_executor:
  ros__parameters:
    tree: package://bt_executor/trees/demo_mission.xml
    bindings: package://bt_executor/config/demo_bindings.yaml

/robot1/bt_executor:
  ros__parameters:
    blackboard:
      shelf: {x: 1.0, y: 0.0}
      depot: {x: 1.0, y: 1.0}

/robot2/bt_executor:
  ros__parameters:
    blackboard:
      shelf: {x: -1.0, y: 0.0}
      depot: {x: -1.0, y: -2.0}
