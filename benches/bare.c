// The least that a program can do for each of the node's jobs, written straight against rcl.
//
//   bare timer            prints when each of 5,000 wake-ups on a 1 kHz grid came, in nanoseconds
//   bare scan | image     takes every message of that topic
//   bare client           holds one goal on `work` while `clear` is true, and cancels it when that turns false

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <action_msgs/srv/cancel_goal.h>
#include <rcl/error_handling.h>
#include <rcl/rcl.h>
#include <rcl_action/rcl_action.h>
#include <sensor_msgs/msg/image.h>
#include <sensor_msgs/msg/laser_scan.h>
#include <std_msgs/msg/bool.h>
#include <test_msgs/action/fibonacci.h>

#define CHECK(call) \
  do { \
    if ((call) != RCL_RET_OK) { \
      fprintf(stderr, "%s: %s\n", #call, rcl_get_error_string().str); \
      exit(1); \
    } \
  } while (0)

static rcl_context_t context;
static rcl_node_t node;
static rcl_subscription_t subscription;
static rcl_wait_set_t wait_set;

static void timer(void) {
  enum { COUNT = 5000, PERIOD = 1000000, SECOND = 1000000000 };
  static long long times[COUNT];
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  long long due = (long long)now.tv_sec * SECOND + now.tv_nsec;
  for (int index = 0; index < COUNT; index++) {
    due += PERIOD;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / SECOND, due % SECOND}, NULL);
    clock_gettime(CLOCK_MONOTONIC, &now);
    times[index] = (long long)now.tv_sec * SECOND + now.tv_nsec;
    // As the node does, it skips the times that it has missed.
    due += (times[index] - due) / PERIOD * PERIOD;
  }
  for (int index = 0; index < COUNT; index++) printf("%lld\n", times[index]);
}

static void subscribe(const char *topic, const rosidl_message_type_support_t *type) {
  rcl_init_options_t init = rcl_get_zero_initialized_init_options();
  CHECK(rcl_init_options_init(&init, rcl_get_default_allocator()));
  CHECK(rcl_init(0, NULL, &init, &context));
  rcl_node_options_t node_options = rcl_node_get_default_options();
  CHECK(rcl_node_init(&node, "bare", "", &context, &node_options));
  rcl_subscription_options_t options = rcl_subscription_get_default_options();
  options.qos.depth = 1;
  CHECK(rcl_subscription_init(&subscription, &node, type, topic, &options));
  CHECK(rcl_wait_set_init(&wait_set, 1, 0, 0, 0, 0, 0, &context, rcl_get_default_allocator()));
}

static bool next(void *message) {
  CHECK(rcl_wait_set_clear(&wait_set));
  CHECK(rcl_wait_set_add_subscription(&wait_set, &subscription, NULL));
  return rcl_wait(&wait_set, -1) == RCL_RET_OK && rcl_take(&subscription, message, NULL, NULL) == RCL_RET_OK;
}

static void client(void) {
  subscribe("clear", ROSIDL_GET_MSG_TYPE_SUPPORT(std_msgs, msg, Bool));
  rcl_action_client_t action = rcl_action_get_zero_initialized_client();
  rcl_action_client_options_t options = rcl_action_client_get_default_options();
  CHECK(rcl_action_client_init(&action, &node, ROSIDL_GET_ACTION_TYPE_SUPPORT(test_msgs, Fibonacci), "work", &options));
  std_msgs__msg__Bool clear = {0};
  test_msgs__action__Fibonacci_SendGoal_Request goal = {0};
  action_msgs__srv__CancelGoal_Request cancel = {0};
  bool has_goal = false, has_server = false;
  for (int64_t count = 1, number;; count++) {
    if (!next(&clear)) continue;
    if (!has_server) {
      CHECK(rcl_action_server_is_available(&node, &action, &has_server));
    } else if (clear.data && !has_goal) {
      memcpy(goal.goal_id.uuid, &count, sizeof count);
      cancel.goal_info.goal_id = goal.goal_id;
      CHECK(rcl_action_send_goal_request(&action, &goal, &number));
      has_goal = true;
    } else if (!clear.data && has_goal) {
      CHECK(rcl_action_send_cancel_request(&action, &cancel, &number));
      has_goal = false;
    }
  }
}

int main(int count, char **arguments) {
  const char *job = count > 1 ? arguments[1] : "";
  if (strcmp(job, "timer") == 0) {
    timer();
  } else if (strcmp(job, "client") == 0) {
    client();
  } else if (strcmp(job, "scan") == 0) {
    subscribe(job, ROSIDL_GET_MSG_TYPE_SUPPORT(sensor_msgs, msg, LaserScan));
    for (void *message = sensor_msgs__msg__LaserScan__create();;) next(message);
  } else if (strcmp(job, "image") == 0) {
    subscribe(job, ROSIDL_GET_MSG_TYPE_SUPPORT(sensor_msgs, msg, Image));
    for (void *message = sensor_msgs__msg__Image__create();;) next(message);
  } else {
    fputs("usage: bare timer | scan | image | client\n", stderr);
    return 2;
  }
  return 0;
}
