"""`bt watch` and `bt view`, on scripted messages, on a live executor, and on a replay of one."""

import http.client
import os
import re
import shutil
import statistics
import subprocess
import termios
import threading
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest
import zmq
from bt_test_interfaces.action import Drive
from btview.client import Groot2Client
from playwright.sync_api import expect, sync_playwright
from rclpy.duration import Duration
from support.domain import LATCHED
from support.executor import Executor
from support.rig import BINDINGS, WAIT
from support.server import Server
from support.viewer_script import Script, large_tree
from support.viewer_stage import Stage, Topics
from support.viewers import TOPICS, Terminal, View, read_until, start_viewer
from support.waiting import TIMEOUT, wait_until

MISSION = """
<ReactiveFallback name="mission">
  <Sequence name="emergency"><IsObstacleClose distance="0.4"/><ActivateSafetyBrake/></Sequence>
  <Sequence name="recharge">
    <IsBatteryLow threshold="0.2"/><MoveToTarget name="to charger" x="0" y="0"/><Dock/>
  </Sequence>
  <Sequence name="deliver">
    <SubTree ID="Pick" item="{item}">
      <Sequence name="pick up">
        <MoveToTarget name="to shelf" x="4.5" y="1"/>
        <ForceSuccess><ScanLabel/></ForceSuccess>
        <Grasp force="12"/>
      </Sequence>
    </SubTree>
    <Timeout msec="60000"><MoveToTarget name="to desk" x="{desk_x}" y="{desk_y}"/></Timeout>
    <Release/>
    <Announce text="Delivered"/>
  </Sequence>
</ReactiveFallback>
"""
WAITING = "to desk: waiting for the action server /navigate_to_pose"
LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"

expect.set_options(timeout=TIMEOUT * 1000)


def set_out(run: int = 1) -> Script:
    """The guards have let the mission start, and the robot drives to the shelf."""
    script = Script(MISSION, run)
    script.blackboard = {(-1, "item"): '"parcel 17"', (-1, "desk_x"): "12.5", (-1, "desk_y"): "-3.0"}
    script.blackboard[script.indices["Pick"], "attempts"] = "1"
    script.start("mission")
    for guard, branch in [("IsObstacleClose", "emergency"), ("IsBatteryLow", "recharge")]:
        script.change(guard, "FAILURE")
        script.change(guard, "IDLE")
        script.change(branch, "FAILURE")
        script.change(branch, "IDLE")
    script.start("to shelf")
    script.advance(2)
    script.note("to shelf")["feedback"] = '{"distance_remaining":3.2}'
    return script


def get_stuck(stage: Stage, script: Script) -> None:
    """A failure is hidden on the way, and then the next goal finds no server."""
    script.advance(6)
    script.change("to shelf", "SUCCESS")
    script.start("ScanLabel")
    script.advance(1.5)
    script.change("ScanLabel", "FAILURE", "aborted: no label in view")
    script.change("ForceSuccess", "SUCCESS", hides="ScanLabel")
    script.start("Grasp")
    stage.send(script)
    script.advance(3)
    for label in ["Grasp", "pick up", "Pick"]:
        script.change(label, "SUCCESS")
    for label in ["to shelf", "ScanLabel", "ForceSuccess", "Grasp", "pick up"]:
        script.change(label, "IDLE")
    script.start("to desk", "waiting for the action server /navigate_to_pose")
    script.blackboard[-1, "holding"] = "true"
    script.advance(14)
    stage.send(script, WAITING)


@pytest.fixture
def stage(ros):
    with closing(Stage(Topics(ros))) as stage:
        yield stage


@pytest.fixture
def terminal():
    with closing(Terminal()) as terminal:
        yield terminal


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A page that must end without a script error or a breach of its content policy."""
    with closing(browser.new_page(viewport={"width": 1440, "height": 860})) as page:
        problems = []
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        yield page
        assert problems == []


@pytest.fixture
def stuck(stage, page):
    """The script of a mission that the page has watched get stuck."""
    script = set_out()
    stage.begin(script)
    page.goto(stage.view().url)
    expect(page.locator("#deciding")).to_contain_text("to shelf")
    get_stuck(stage, script)
    expect(page.locator("#headline")).to_have_text(WAITING)
    expect(page.locator("#changes")).to_contain_text("to desk")
    expect(page.locator("#blackboard")).to_contain_text("holding")
    return script


def ask_diagram(page, expression: str):
    return page.evaluate(f"import('./main.js').then(({{diagram}}) => {expression})")


def box_of(page, index: int) -> tuple[float, float, float]:
    """The left, the right and the middle height of a node on the screen."""
    camera = ask_diagram(page, "diagram.camera")
    x, y, width = ask_diagram(page, f"['x', 'y', 'width'].map(key => diagram.tree.nodes[{index}][key])")
    canvas = page.locator("#diagram").bounding_box()
    left = canvas["x"] + camera["x"] + x * camera["kx"]
    return left, left + width * camera["kx"], canvas["y"] + camera["y"] + y * camera["ky"]


def test_the_page_says_why_the_robot_is_not_moving(stage, page, stuck):
    expect(page.locator("#verdict")).to_have_text("RUNNING")
    expect(page.locator("#deciding")).to_contain_text(re.compile(r"to desk.*14\.0 s.*waiting for the action server"))
    expect(page.locator("#hidden")).to_contain_text(re.compile("ScanLabel.*no label in view.*by ForceSuccess"))
    left, _, middle = box_of(page, stuck.indices["to desk"])
    page.mouse.click(left + 20, middle)
    expect(page.locator("#details")).to_contain_text(re.compile(r"Running for14\.0 s.*\{desk_x\} = 12\.5"))
    if screenshot := os.environ.get("BT_VIEW_SCREENSHOT"):
        page.screenshot(path=screenshot)
    stage.send(stuck, paused=True, unconfirmed_cancels=["to desk"])
    expect(page.locator("#verdict")).to_have_text("PAUSED")
    expect(page.locator("#warnings")).to_contain_text("Cancel not confirmed")


def test_the_diagram_pans_zooms_folds_and_searches(page, stuck):
    pick = stuck.indices["Pick"]
    left, right, middle = box_of(page, pick)
    page.mouse.move(left + 20, middle)
    page.mouse.down()
    page.mouse.move(left + 70, middle + 30)
    page.mouse.up()
    assert box_of(page, pick) == pytest.approx((left + 50, right + 50, middle + 30), abs=1)
    scale = ask_diagram(page, "diagram.camera.ky")
    page.mouse.wheel(0, -100)
    wait_until(lambda: ask_diagram(page, "diagram.camera.ky") > scale)

    page.mouse.click(*box_of(page, pick)[1:])
    assert ask_diagram(page, "diagram.shown.length") == len(stuck.nodes) - 5
    page.fill("#search", "FORCE=12")
    expect(page.locator("#matches")).to_have_text("1 of 1")
    expect(page.locator("#details")).to_contain_text(re.compile(r"Grasp.*last SUCCESS.*Last took3\.0 s"))
    assert ask_diagram(page, "diagram.shown.length") == len(stuck.nodes)
    page.press("#diagram", "ArrowLeft")
    expect(page.locator("#details")).to_contain_text("pick up (Sequence)")


def test_the_timeline_goes_back_and_returns(page, stuck):
    page.locator(".change.RUNNING", has_text="ScanLabel").click()
    expect(page.locator("#verdict")).to_have_text("PAST")
    expect(page.locator("#deciding")).to_contain_text("ScanLabel")
    expect(page.locator("#hidden")).to_be_empty()
    expect(page.locator("#blackboard")).not_to_contain_text("holding")
    page.click("#later")
    expect(page.locator("#details")).to_contain_text("no label in view")
    page.press("#scrub", "Home")
    expect(page.locator("#position")).to_contain_text(re.compile("^1 of"))
    page.click("#live")
    expect(page.locator("#deciding")).to_contain_text("to desk")
    expect(page.locator("#blackboard")).to_contain_text("holding")


def test_the_page_follows_a_looping_bag_and_a_swap(stage, page, stuck):
    stage.begin(set_out())
    expect(page.locator("#deciding")).to_contain_text("to shelf")
    expect(page.locator("#hidden")).to_be_empty()
    other = Script("<Sequence><Beep/><Spin/></Sequence>", run=2)
    other.change("Beep", "FAILURE", "no speaker")
    other.change("Sequence", "FAILURE")
    stage.begin(other)
    expect(page.locator("#deciding")).to_contain_text(re.compile("The failure began at.*Beep.*no speaker"))


def test_lost_and_malformed_messages_are_counted(stage, page, stuck):
    stuck.change("to desk", "SUCCESS")
    stuck.events()
    stuck.start("Release")
    stage.topics.publish("events", stuck.events())
    expect(page.locator("#warnings")).to_contain_text("Missed 1 event; nodes may be out of date")
    stage.topics.publish("state", {**stuck.state(), "status": [1]})
    expect(page.locator("#warnings")).to_contain_text("Ignored 1 malformed message")
    stage.send(stuck)
    expect(page.locator("#deciding")).not_to_contain_text("to desk")


def test_the_page_shows_when_the_executor_or_the_server_has_gone(stage, page):
    stage.begin(set_out())
    view = stage.view()
    page.goto(view.url)
    expect(page.locator("#verdict")).to_have_text("RUNNING")
    stage.set_status(None)
    expect(page.locator("#verdict")).to_have_text("SILENT")
    view.process.terminate()
    expect(page.locator("#verdict")).to_have_text("OFFLINE")


def test_markup_stays_text_and_the_page_loads_only_its_own_files(stage, page):
    markup = "<img src=x onerror=alert(1)>"
    script = Script('<Say text=""/>')
    script.nodes[0] |= {"name": markup, "ports": [{"key": markup, "value": markup}]}
    script.blackboard[-1, markup] = markup
    stage.begin(script)
    url, requests = stage.view().url, []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    expect(page.locator("#blackboard")).to_contain_text(markup)
    script.start("Say", markup)
    stage.send(script, markup)
    page.click("#deciding .card")
    for panel in ["#headline", "#deciding", "#details", "#changes"]:
        expect(page.locator(panel)).to_contain_text(markup)
    assert page.locator("img").count() == 0
    assert all(request.startswith(url) for request in requests)


MEASURE_FRAMES = """async (frames) => {
  const {diagram} = await import('./main.js');
  const gaps = [];
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < frames; frame++) {
    diagram.surface.call(diagram.zoom.translateBy, 0, frame % 120 < 60 ? 10 : -10);
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""


@pytest.mark.parametrize("count", [2000, 50000])
def test_a_large_tree_pans_while_it_changes(stage, page, count):
    frames = int(os.environ.get("BT_VIEW_FRAMES", "10"))
    script = Script(large_tree(count))
    script.start("leaf 17.3.5", "stuck")
    stage.begin(script)
    page.goto(stage.view().url)
    expect(page.locator("#deciding")).to_contain_text("leaf 17.3.5")
    canvas = page.locator("#diagram").bounding_box()
    wait_until(lambda: 0 < box_of(page, script.indices["leaf 17.3.5"])[2] - canvas["y"] < canvas["height"])
    page.click("#unfold")
    assert ask_diagram(page, "diagram.shown.length") == count + 1

    done = threading.Event()

    def keep_changing() -> None:
        while not done.wait(0.1):
            for _ in range(10):
                script.advance(0.01)
                for leaf in range(10):
                    script.change(f"leaf 17.2.{leaf}", "SUCCESS" if script.tick % 2 else "FAILURE")
            stage.topics.publish("events", script.events())

    changer = threading.Thread(target=keep_changing)
    changer.start()
    try:
        close_up = page.evaluate(MEASURE_FRAMES, frames)
        page.click("#fit")
        whole = page.evaluate(MEASURE_FRAMES, frames)
        expect(page.locator("#changes")).to_contain_text("quick changes")
    finally:
        done.set()
        changer.join()
    for name, gaps in [("close up", close_up), ("whole", whole)]:
        slow = statistics.quantiles(gaps, n=20)[-1]
        print(f"{count} nodes, {name}: {1000 / statistics.mean(gaps):.0f} frames/s, 95% within {slow:.0f} ms")


def test_the_server_only_reads_and_only_for_its_own_page(stage):
    stage.begin(set_out())
    address = urlsplit(stage.view().url)
    assert address.hostname == "127.0.0.1"

    def request(method: str, path: str, **headers: str) -> http.client.HTTPResponse:
        with closing(http.client.HTTPConnection(address.netloc, timeout=TIMEOUT)) as connection:
            connection.request(method, path, headers=headers)
            return connection.getresponse()

    assert "default-src 'none'" in request("GET", "/").headers["Content-Security-Policy"]
    for path in ["/", "/api/frame"]:
        assert request("GET", path, Origin=f"http://{address.netloc}").status == 200
        assert request("GET", path, Origin="http://other.example").status == 403
        assert request("GET", path, Host=f"other.example:{address.port}").status == 403
        assert request("POST", path).status == 405
    assert request("GET", "/api/frame?at=-1").status == 400


def test_a_port_in_use_is_explained(stage):
    stage.begin(set_out())
    command = ["bt", "view", "--node", "/bt_executor", "--port", str(urlsplit(stage.view().url).port)]
    second = subprocess.run(
        command, env=stage.topics.domain.env, capture_output=True, text=True, timeout=TIMEOUT, check=False
    )
    assert second.returncode != 0
    assert "--port 0 picks a free port" in second.stderr


def test_an_independent_groot2_client_reads_the_tree(stage):
    script = set_out()
    stage.begin(script)
    view = stage.view()
    assert view.groot2_endpoint.startswith("tcp://127.0.0.1:")
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.setsockopt(zmq.RCVTIMEO, int(TIMEOUT * 1000))
        socket.connect(view.groot2_endpoint)

        def ask(*frames: bytes) -> list[bytes]:
            socket.send_multipart(frames)
            return socket.recv_multipart()

        assert ask(b"?") == [b"error", b"wrong request header"]
        assert ask(b"\x02I1234", b"{}") == [b"error", b"this server is read-only"]
        wait_until(lambda: b"parcel" in ask(b"\x02B1234", b"Main")[1])

    with closing(Groot2Client(port=view.groot2_port, timeout_ms=int(TIMEOUT * 1000))) as client:
        nodes = list(client.fetch_tree().walk())
        assert [node.name for node in nodes] == list(script.indices)
        by_name = {node.name: node for node in nodes}
        assert by_name["to desk"].ports == {"x": "{desk_x}", "y": "{desk_y}"}
        statuses = client.poll().statuses
        assert statuses[by_name["to shelf"].uid].status.name == "RUNNING"
        assert statuses[by_name["IsBatteryLow"].uid].previous.name == "FAILURE"
        pick = by_name["Pick"].path
        boards = client.fetch_blackboard(["Main", pick])
        assert boards == {"Main": {"item": "parcel 17", "desk_x": 12.5, "desk_y": -3.0}, pick: {"attempts": 1}}


def test_watch_prints_plain_lines_into_a_pipe_and_ends_when_it_closes(stage):
    script = set_out()
    stage.begin(script)
    watch = stage.start("watch", stderr=subprocess.PIPE)
    assert any("RUNNING" in line and "distance_remaining" in line for line in read_until(watch, "Announce"))
    get_stuck(stage, script)
    text = "\n".join(read_until(watch, "RUNNING to desk"))
    assert re.search(r"FAILURE ScanLabel #\d+ after 1\.5 s: aborted: no label in view", text)
    assert "hides the failure of ScanLabel" in text
    stage.send(script, "red\x1b[31m\nline")
    assert r"== RUNNING: red\u{1b}[31m\nline" in read_until(watch, "RUNNING: red")[-1]
    watch.stdout.close()
    assert watch.wait(TIMEOUT) == 0
    with watch.stderr:
        assert watch.stderr.read() == b""


def test_watch_draws_follows_scrolls_and_ends_with_its_terminal(stage, terminal):
    script = Script(large_tree(2000))
    script.start("leaf 17.3.5", "door\x1b]0;title\x07shut")
    stage.begin(script, "the door is shut")
    watch = stage.start("watch", stdin=terminal.slave, stdout=terminal.slave)
    terminal.wait_for("RUNNING  the door is shut")
    terminal.wait_for(r"leaf 17.3.5 (Work) RUNNING  door\u{1b}]0;title\u{7}shut")
    assert terminal.screen.title == ""
    terminal.type("G")
    terminal.wait_for("leaf 19.6.12")
    terminal.type("f")
    terminal.wait_for("leaf 17.3.5 (Work) RUNNING")
    terminal.close()
    wait_until(lambda: watch.poll() is not None, lambda: "bt watch outlived its terminal")


@pytest.mark.parametrize("key", ["q", "\x03", None], ids=["q", "ctrl-c", "SIGTERM"])
def test_watch_restores_the_terminal(stage, terminal, key):
    before = termios.tcgetattr(terminal.slave)
    stage.begin(set_out())
    watch = stage.start("watch", stdin=terminal.slave, stdout=terminal.slave)
    terminal.wait_for("to shelf")
    assert termios.tcgetattr(terminal.slave) != before
    if key:
        terminal.type(key)
    else:
        watch.terminate()
    wait_until(lambda: terminal.read() and watch.poll() is not None)
    terminal.read()
    assert termios.tcgetattr(terminal.slave) == before
    assert LEAVE_ALTERNATE_SCREEN in terminal.received
    assert not terminal.screen.cursor.hidden


DELIVERY = """<Sequence>
  <ForceSuccess><Drive name="scan"/></ForceSuccess><Drive name="to desk" label="{desk}"/></Sequence>"""


def deliver(ros) -> tuple[Executor, Server]:
    """A live executor that has hidden a failure, and whose second goal runs."""
    server = Server(ros, "drive", Drive)
    node = Executor(ros, DELIVERY, BINDINGS, blackboard={"desk": "desk 12"})
    server.goal().abort(error_msg="no label in view")
    server.goal(1)
    return node, server


def test_watch_finds_a_live_executor_joins_late_and_follows_a_swap(ros):
    node, server = deliver(ros)
    watch = start_viewer(ros, "watch")
    outline = "\n".join(read_until(watch, "to desk (Drive) #3"))
    assert re.search(r"FAILURE +scan \(Drive\) #2.*1 hidden failure", outline)
    assert re.search(r"RUNNING +to desk", outline)
    server.goal(1).feedback(remaining=2.5)
    read_until(watch, '"remaining":2.5')
    server.accepts_cancels = False
    assert node.trigger("halt").success
    assert "Drive on /drive" in read_until(watch, "Cancel not confirmed")[-1]
    server.goal(1).abort()
    read_until(watch, "No warnings remain")
    node.swap(f'<Sequence name="second">{WAIT}</Sequence>')
    assert "RUNNING" in read_until(watch, "second (Sequence) #0")[-1]


def test_watch_waits_for_an_executor_and_lists_several(terminal, ros):
    early = start_viewer(ros, "watch", "--node", "/right/bt_executor", stdin=terminal.slave, stdout=terminal.slave)
    for side in ["left", "right"]:
        tree = f'<Sleep name="{side} nap" msec="3600000"/>'
        Executor(ros, tree, name=f"/{side}/bt_executor", ros_args=["-r", f"__ns:=/{side}"]).wait("RUNNING")
    terminal.wait_for("right nap (Sleep) RUNNING")
    assert "left" not in terminal.read() and early.poll() is None
    unsure = start_viewer(ros, "watch", stderr=subprocess.PIPE)
    assert unsure.wait(TIMEOUT) != 0
    assert {b"--node:", b"/left/bt_executor", b"/right/bt_executor"} <= set(unsure.stderr.read().split())


def test_the_page_joins_a_live_executor_late_and_follows_a_pause_and_a_swap(ros, page):
    node, _ = deliver(ros)
    page.goto(View(start_viewer(ros, "view", *View.ARGUMENTS)).url)
    expect(page.locator("#deciding")).to_contain_text("to desk")
    expect(page.locator("#hidden")).to_contain_text("scan")
    expect(page.locator("#blackboard")).to_contain_text("desk 12")
    assert node.trigger("pause").success
    expect(page.locator("#verdict")).to_have_text("PAUSED")
    assert node.trigger("resume").success
    node.swap("<IsClear/>")
    expect(page.locator("#headline")).to_contain_text("waiting for a first message on /clear")
    expect(page.locator("#deciding")).to_contain_text("IsClear")
    expect(page.locator("#hidden")).to_be_empty()


@pytest.fixture
def recording(ros):
    """An idle loop and then a run that fails, as (time, topic, message). The executor has exited."""
    messages = []

    def heard(topic, holds):
        wait_until(lambda: any(name == topic and holds(message) for _, name, message in messages), lambda: messages)

    recorders = [
        ros.node.create_subscription(
            kind,
            f"/bt_executor/{topic}",
            lambda message, topic=topic: messages.append((time.monotonic(), topic, message)),
            100 if topic == "events" else LATCHED,
        )
        for topic, kind in TOPICS.items()
    ]
    server = Server(ros, "drive", Drive)
    node = Executor(ros, "<Repeat num_cycles='-1'><AlwaysSuccess/></Repeat>", BINDINGS, blackboard={"desk": "desk 12"})
    for topic in TOPICS:
        heard(topic, lambda message: True)
    node.swap(DELIVERY)
    server.goal().abort(error_msg="no label in view")
    server.goal(1).abort(error_msg="a wheel is stuck")
    run = node.wait("FAILURE").run
    heard("state", lambda state: state.run == run and state.result[0] == state.FAILURE)
    assert node.stop() == 0
    for recorder in recorders:
        ros.node.destroy_subscription(recorder)
    wait_until(lambda: not ros.node.count_publishers("/bt_executor/status"))
    return messages


@pytest.mark.parametrize("latched", [True, False], ids=["latched", "volatile"])
def test_both_viewers_show_the_replay_of_a_real_run(ros, page, recording, latched):
    player = Topics(ros, latched)
    watch, view = start_viewer(ros, "watch"), start_viewer(ros, "view", *View.ARGUMENTS)
    wait_until(lambda: player.listeners() == 2)
    page.goto(View(view).url)
    run = max(message.run for *_, message in recording)
    # A subscriber can match later than its publisher, and misses what is sent in between unless it is latched.
    for topic, message in {topic: message for _, topic, message in recording if message.run != run}.items():
        player.publishers[topic].publish(message)
    assert all(publisher.wait_for_all_acked(Duration(seconds=TIMEOUT)) for publisher in player.publishers.values())
    bag = [entry for entry in recording if entry[2].run == run]
    offset = time.monotonic() - bag[0][0]
    for recorded_at, topic, message in bag:
        time.sleep(max(0.0, recorded_at + offset - time.monotonic()))
        player.publishers[topic].publish(message)
    lines = read_until(watch, "== FAILURE")
    assert "a wheel is stuck" in lines[-1]
    assert any("scan (Drive)" in line and "no label in view" in line for line in lines), "\n".join(lines)
    assert max(line.count("the failure of") for line in lines) == 1
    expect(page.locator("#deciding")).to_contain_text(re.compile("The failure began at.*to desk.*a wheel is stuck"))
    expect(page.locator("#hidden")).to_contain_text(re.compile("scan.*no label in view"))
    expect(page.locator("#blackboard")).to_contain_text("desk 12")
    page.locator(".change.RUNNING", has_text="to desk").click()
    expect(page.locator("#verdict")).to_have_text("PAST")
