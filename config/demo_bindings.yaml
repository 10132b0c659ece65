# What the leaves of the demo's trees do. The names are relative, so they follow the node's namespace.

# These come from the `blackboard.` parameters.
given: [shelf.x, shelf.y, depot.x, depot.y]

leaves:
  MoveToTarget:
    description: Drives to a point.
    action: demo_robot/move
    type: bt_executor/action/DemoMove
    ports: {x: null, y: null}
    goal: {x: "{x}", y: "{y}"}
    outputs: {left: feedback.distance_remaining}
    wait_for_server: 30

  # With no `goal`, the goal's fields are the ports.
  Work:
    description: Does a named job.
    action: demo_robot/task
    type: bt_executor/action/DemoTask

  IsBatteryLow:
    topic: demo_robot/battery
    type: sensor_msgs/msg/BatteryState
    ports: {threshold: 0.2}
    when: msg.percentage < threshold
    max_age: 5
