"""A `Program` that publishes `fast` at 1 kHz, or a 6 MB `image` at 30 Hz. Each message has its number."""

import array
import itertools
import sys
from typing import Any

from sensor_msgs.msg import Image
from std_msgs.msg import Int32
from support.program_node import run_node


def set_up_fast(node: Any) -> None:
    publisher, numbers = node.create_publisher(Int32, "fast", 1), itertools.count(1)
    node.create_timer(0.001, lambda: publisher.publish(Int32(data=next(numbers))))


def set_up_image(node: Any) -> None:
    publisher = node.create_publisher(Image, "image", 5)
    image = Image(height=1080, width=1920, step=1920 * 3, encoding="rgb8")
    image.data = array.array("B", [1]) * (image.height * image.step)

    def publish() -> None:
        image.header.stamp.sec += 1
        publisher.publish(image)

    node.create_timer(1 / 30, publish)


if __name__ == "__main__":
    run_node(sys.argv[1], {"fast": set_up_fast, "image": set_up_image}[sys.argv[1]])
