# The demo's mission with no ROS and no robot:
#   bt simulate trees/demo_mission.xml --scenario trees/demo_mission.scenario.yaml

# One answer each time a leaf of that ID is ticked.
leaves:
  IsBatteryLow: [FAILURE, FAILURE, FAILURE, SUCCESS]
  MoveToTarget: [RUNNING, SUCCESS, RUNNING, RUNNING, RUNNING, SUCCESS]
  Work: [FAILURE]

expect:
  # The scan fails, and the delivery goes on.
  - {tick: 2, status: RUNNING, ticked: [IsBatteryLow, MoveToTarget, Work, MoveToTarget], halted: []}
  # The battery runs low, which halts the drive to the depot.
  - {tick: 4, status: RUNNING, ticked: [IsBatteryLow, MoveToTarget], halted: [MoveToTarget]}
  - {tick: 5, status: SUCCESS}
