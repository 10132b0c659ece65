bt_executor:
  ros__parameters:
    tree: package://bt_executor/trees/demo_mission.xml
    bindings: package://bt_executor/config/demo_bindings.yaml
    tick_rate: 100.0
    blackboard:
      shelf: {x: 3.0, y: 0.0}
      depot: {x: 3.0, y: 4.0}
