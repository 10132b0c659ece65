# The leaves of Nav2 Jazzy's trees, with Nav2's IDs, port names and defaults. See docs/nav2.md.

given: [goal, goals, server_timeout]

leaves:
  # Whole missions

  NavigateToPose:
    <<: &action
      action: "{server_name}"
      accept_timeout: server_timeout / 1000
      outputs: &error_code {error_code_id: result.error_code}
      outcomes: &outcomes
        succeeded: &no_error {outputs: {error_code_id: 0}}
        cancelled: {<<: *no_error, status: success}
        halted: *no_error
    # Whoever cancels a whole drive wants the robot to stay, not to go on to the mission's next pose.
    outcomes: &mission_outcomes {<<: *outcomes, cancelled: *no_error}
    description: Asks Nav2 to drive to a pose.
    type: nav2_msgs/action/NavigateToPose
    ports:
      # Nav2 allows 20 ms, which a busy machine overruns. A timeout has no error code, so no recovery would follow.
      server_timeout: &server_timeout
        default: "{@server_timeout}"
        if_unset: 5000
        description: Milliseconds for the server to accept a goal or answer a call.
      server_name: navigate_to_pose
      goal: null
      behavior_tree: ""
    goal: {pose: "{goal}", behavior_tree: "{behavior_tree}"}

  NavigateThroughPoses:
    <<: *action
    outcomes: *mission_outcomes
    description: Asks Nav2 to drive through several poses.
    type: nav2_msgs/action/NavigateThroughPoses
    ports: {server_name: navigate_through_poses, server_timeout: *server_timeout, goals: null, behavior_tree: ""}
    goal: {poses: "{goals}", behavior_tree: "{behavior_tree}"}

  # Planning

  ComputePathToPose:
    <<: &planner
      <<: *action
      outputs: {<<: *error_code, path: result.path}
      outcomes:
        <<: *outcomes
        aborted: {outputs: {path: null}}
        cancelled: {status: success, outputs: {error_code_id: 0, path: null}}
    description: Plans a path to a pose.
    type: nav2_msgs/action/ComputePathToPose
    ports:
      server_name: compute_path_to_pose
      server_timeout: *server_timeout
      goal: null
      start: &optional {optional: true}
      use_start: {if_unset: true}
      planner_id: ""
    goal:
      goal: "{goal}"
      start: "{start}"
      # A field that reads an unset port keeps its default, so this is false unless there is a `start`.
      use_start: "{use_start && start == start}"
      planner_id: "{planner_id}"

  ComputePathThroughPoses:
    <<: *planner
    description: Plans a path through several poses.
    type: nav2_msgs/action/ComputePathThroughPoses
    ports:
      server_name: compute_path_through_poses
      server_timeout: *server_timeout
      goals: null
      start: *optional
      planner_id: ""
    goal: {goals: "{goals}", start: "{start}", use_start: "{start == start}", planner_id: "{planner_id}"}

  SmoothPath:
    <<: *action
    description: Smooths a path.
    type: nav2_msgs/action/SmoothPath
    ports:
      server_name: smooth_path
      server_timeout: *server_timeout
      unsmoothed_path: *optional
      smoother_id: ""
      max_smoothing_duration: 3.0
      check_for_collisions: false
    goal:
      path: "{unsmoothed_path}"
      smoother_id: "{smoother_id}"
      max_smoothing_duration: "{max_smoothing_duration}"
      check_for_collisions: "{check_for_collisions}"
    outcomes:
      <<: *outcomes
      # Only on success: trees often smooth a path in place, and go on with the rough one if that fails.
      succeeded:
        outputs:
          error_code_id: 0
          smoothed_path: result.path
          smoothing_duration: result.smoothing_duration.seconds
          was_completed: result.was_completed

  ComputeRoute:
    <<: *action
    description: Finds a route on the route graph.
    type: nav2_msgs/action/ComputeRoute
    ports: &route_ports
      server_name: compute_route
      server_timeout: *server_timeout
      start_id: *optional
      goal_id: *optional
      start: *optional
      goal: *optional
      use_start: false
      use_poses: false
    goal: &route_goal
      start_id: "{start_id}"
      goal_id: "{goal_id}"
      start: "{start}"
      goal: "{goal}"
      use_start: "{use_poses && use_start}"
      use_poses: "{use_poses}"
    outputs: {<<: *error_code, route: result.route, path: result.path, planning_time: result.planning_time}
    outcomes:
      <<: *outcomes
      aborted: {outputs: &no_route {route: null, path: null, planning_time: null}}
      cancelled: {status: success, outputs: {<<: *no_route, error_code_id: 0}}

  ComputeAndTrackRoute:
    <<: *action
    description: Finds a route, and reports the robot's progress along it.
    type: nav2_msgs/action/ComputeAndTrackRoute
    ports: {<<: *route_ports, server_name: compute_and_track_route}
    goal: *route_goal
    resend_on: [start_id, goal_id, start, goal, use_start, use_poses]
    outputs:
      <<: *error_code
      execution_duration: result.execution_duration
      last_node_id: feedback.last_node_id
      next_node_id: feedback.next_node_id
      current_edge_id: feedback.current_edge_id
      route: feedback.route
      path: feedback.path
      rerouted: feedback.rerouted
    outcomes:
      aborted: &untracked
        outputs: &no_progress
          {last_node_id: 0, next_node_id: 0, current_edge_id: 0, route: null, path: null, rerouted: false}
      rejected: *untracked
      error: *untracked
      succeeded: &ended {outputs: {<<: *no_progress, error_code_id: 0}}
      cancelled: {<<: *ended, status: success}
      halted: *ended

  # Motion

  FollowPath:
    <<: *action
    description: Follows a path, and takes up each new one without stopping.
    type: nav2_msgs/action/FollowPath
    ports:
      server_name: follow_path
      server_timeout: *server_timeout
      # A planner that fails unsets its path, which is sent as an empty one.
      path: *optional
      controller_id: ""
      goal_checker_id: ""
      progress_checker_id: ""
    goal:
      path: "{path}"
      controller_id: "{controller_id}"
      goal_checker_id: "{goal_checker_id}"
      progress_checker_id: "{progress_checker_id}"
    resend_on: [path, controller_id, goal_checker_id, progress_checker_id]
    resend_when: len(path.poses) > 0

  Spin:
    <<: *action
    description: Turns on the spot.
    type: nav2_msgs/action/Spin
    ports:
      server_name: spin
      server_timeout: *server_timeout
      spin_dist: 1.57
      time_allowance: 10.0
      # Unused: it feeds a count that only bt_navigator reports.
      is_recovery: true
    goal: {target_yaw: "{spin_dist}", time_allowance: "{time_allowance}"}

  BackUp:
    <<: *action
    description: Reverses in a straight line.
    type: nav2_msgs/action/BackUp
    ports:
      server_name: backup
      server_timeout: *server_timeout
      backup_dist: 0.15
      backup_speed: 0.025
      time_allowance: 10.0
    goal: {target.x: "{backup_dist}", speed: "{backup_speed}", time_allowance: "{time_allowance}"}

  DriveOnHeading:
    <<: *action
    description: Drives in a straight line.
    type: nav2_msgs/action/DriveOnHeading
    ports:
      server_name: drive_on_heading
      server_timeout: *server_timeout
      dist_to_travel: 0.15
      speed: 0.025
      time_allowance: 10.0
    goal: {target.x: "{dist_to_travel}", speed: "{speed}", time_allowance: "{time_allowance}"}

  AssistedTeleop:
    <<: *action
    description: Lets an operator drive, with collision checks.
    type: nav2_msgs/action/AssistedTeleop
    ports: {server_name: assisted_teleop, server_timeout: *server_timeout, time_allowance: 10.0, is_recovery: false}
    goal: {time_allowance: "{time_allowance}"}
    outcomes:
      <<: *outcomes
      aborted: {when: "!is_recovery"}

  Wait:
    <<: *action
    description: Stands still.
    type: nav2_msgs/action/Wait
    ports: {server_name: wait, server_timeout: *server_timeout, wait_duration: 1.0}
    goal: {time: "{abs(wait_duration)}"}
    outputs: {}
    outcomes: {cancelled: success}

  # Services

  ClearEntireCostmap:
    <<: &service
      service: "{service_name}"
      timeout: server_timeout / 1000
      ports: &service_ports {service_name: null, server_timeout: *server_timeout}
      request: {}
    description: Clears a costmap.
    type: nav2_msgs/srv/ClearEntireCostmap

  ClearCostmapExceptRegion:
    <<: &clear_region
      <<: *service
      ports: {<<: *service_ports, reset_distance: 1.0}
      request: {reset_distance: "{reset_distance}"}
    description: Clears a costmap beyond a distance from the robot.
    type: nav2_msgs/srv/ClearCostmapExceptRegion

  ClearCostmapAroundRobot:
    <<: *clear_region
    description: Clears a costmap near the robot.
    type: nav2_msgs/srv/ClearCostmapAroundRobot

  ClearCostmapAroundPose:
    <<: *service
    description: Clears a costmap near a pose.
    type: nav2_msgs/srv/ClearCostmapAroundPose
    ports: {<<: *service_ports, pose: null, reset_distance: 1.0}
    request: {pose: "{pose}", reset_distance: "{reset_distance}"}

  ReinitializeGlobalLocalization:
    <<: *service
    description: Makes the localizer search the whole map again.
    type: std_srvs/srv/Empty

  IsPathValid:
    <<: *service
    description: Succeeds if the planner finds the path free.
    service: is_path_valid
    type: nav2_msgs/srv/IsPathValid
    ports: {server_timeout: *server_timeout, path: *optional}
    request: {path: "{path}"}
    when: response.is_valid

  # Selectors: the last name on a topic, or else the default

  PlannerSelector:
    <<: &selector
      topic: "{topic_name}"
      type: std_msgs/msg/String
      max_age: never
      when_unknown: success
    description: Chooses the planner.
    ports: {topic_name: planner_selector, default_planner: null}
    outputs: {selected_planner: "msg.data == '' ? default_planner : msg.data"}
    outcomes: {unknown: {outputs: {selected_planner: default_planner}}}

  ControllerSelector:
    <<: *selector
    description: Chooses the controller.
    ports: {topic_name: controller_selector, default_controller: null}
    outputs: {selected_controller: "msg.data == '' ? default_controller : msg.data"}
    outcomes: {unknown: {outputs: {selected_controller: default_controller}}}

  SmootherSelector:
    <<: *selector
    description: Chooses the smoother.
    ports: {topic_name: smoother_selector, default_smoother: null}
    outputs: {selected_smoother: "msg.data == '' ? default_smoother : msg.data"}
    outcomes: {unknown: {outputs: {selected_smoother: default_smoother}}}

  GoalCheckerSelector:
    <<: *selector
    description: Chooses the goal checker.
    ports: {topic_name: goal_checker_selector, default_goal_checker: null}
    outputs: {selected_goal_checker: "msg.data == '' ? default_goal_checker : msg.data"}
    outcomes: {unknown: {outputs: {selected_goal_checker: default_goal_checker}}}

  ProgressCheckerSelector:
    <<: *selector
    description: Chooses the progress checker.
    ports: {topic_name: progress_checker_selector, default_progress_checker: null}
    outputs: {selected_progress_checker: "msg.data == '' ? default_progress_checker : msg.data"}
    outcomes: {unknown: {outputs: {selected_progress_checker: default_progress_checker}}}

  # Error codes

  AreErrorCodesPresent:
    description: Succeeds if the error code is one of those listed.
    ports: {error_code: &code {if_unset: 0}, error_codes_to_check: null}
    when: error_code in error_codes_to_check

  WouldAControllerRecoveryHelp:
    description: Succeeds on UNKNOWN, PATIENCE_EXCEEDED, FAILED_TO_MAKE_PROGRESS and NO_VALID_CONTROL.
    ports: {error_code: *code}
    when: error_code in [100, 104, 105, 106]

  WouldAPlannerRecoveryHelp:
    description: Succeeds on UNKNOWN, TIMEOUT and NO_VALID_PATH, from either planning action.
    ports: {error_code: *code}
    when: error_code in [200, 207, 208, 300, 307, 308]

  WouldASmootherRecoveryHelp:
    description: Succeeds on UNKNOWN, TIMEOUT, SMOOTHED_PATH_IN_COLLISION and FAILED_TO_SMOOTH_PATH.
    ports: {error_code: *code}
    when: error_code in [500, 502, 503, 504]
