import json
import signal
import time

import httpx

from support.feishu_events import BOT, ENCRYPT_KEY, TWO, VERIFICATION_TOKEN, id_of, message, press, sealed, signed
from support.model_server import say


def test_the_sdk_reads_the_webhook_requests_of_the_stand_in():
    from lark_channel import EventDispatcherHandler
    from lark_channel.core.model import RawRequest

    seen, request = [], RawRequest()
    request.body, request.headers = sealed(message("你好", group="oc_1", mentions=[BOT]), time.time())
    builder = EventDispatcherHandler.builder(ENCRYPT_KEY, VERIFICATION_TOKEN)
    assert builder.register_p2_im_message_receive_v1(seen.append).build().do(request).status_code == 200
    said = seen[0].event.message
    assert (json.loads(said.content), said.mentions[0].id.open_id) == ({"text": "你好"}, BOT)


def test_the_webhook_lets_in_only_what_feishu_sent_just_now(gateway, feishu, model, bosal):
    gateway.start()
    now, event = time.time(), message("forged")
    with httpx.Client(base_url=gateway.address) as client:

        def post(body, headers):
            return client.post("/events/feishu", content=body, headers=headers)

        assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 200)
        challenge = {"type": "url_verification", "challenge": "c", "token": VERIFICATION_TOKEN}
        assert post(sealed(challenge, now)[0], {}).json() == {"challenge": "c"}
        body, headers = sealed(event, now)
        clear, huge = json.dumps(event).encode(), message("x" * 2**20)
        pressed, date = press({"request": "gone", "press": "deny"}), "Monday, 02-Mar-26 09:00:00 CST"
        assert post(*sealed(pressed, date)).json()["toast"]["type"] == "info"
        stale = pressed | {"header": pressed["header"] | {"create_time": f"{int(now) - 600}000000"}}
        refused = {
            "old, and stamped with a date": sealed(stale, date),
            "a challenge with another token": (sealed(challenge | {"token": "other"}, now)[0], {}),
            "unsigned": (body, {}),
            "signed for another body": (sealed(event, now)[0], headers),
            "another key": sealed(event, now, "other"),
            "another token": sealed(event | {"header": event["header"] | {"token": "其他"}}, now),
            "not encrypted": (clear, signed(clear, now)),
            "old": sealed(event, now - 600),
            "from the future": sealed(event, now + 600),
            "oversized": sealed(huge, now),
            "malformed": sealed(event | {"event": {"message": 1}}, now),
            "no JSON": (b"\xff", signed(b"\xff", now)),
            "nested": (b'{"a":' + b"[" * 100_000, {}),
        }
        assert [name for name, request in refused.items() if not 400 <= post(*request).status_code < 500] == []

    second = bosal("gateway", "--listen", "127.0.0.1:0", env=gateway.environ)
    assert second.returncode == 2 and "Another gateway" in second.stderr

    model.script(say("Welcome."))
    assert gateway.ask("real", id=id_of(event)).text == "Welcome."
    gateway.stop()
    assert len(feishu.sent) == len(model.requests) == 1 and b"forged" not in model.bodies[0]


def test_who_gets_in_over_the_long_connection(gateway, feishu, model, bosal):
    gateway.program = bosal.cold  # the SDK is imported as it is for a user
    gateway.environ["FEISHU_ALLOWED_CHATS"] = "oc_group,oc_with_ou_one,oc_with_ou_stranger"
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as nohup does
    try:
        gateway.start(transport="websocket").process.send_signal(signal.SIGHUP)
    finally:
        signal.signal(signal.SIGHUP, before)
    group = {"group": "oc_group", "mentions": [BOT, TWO]}
    gateway.tell("from a stranger", person="ou_stranger")
    gateway.tell("in another chat", person=TWO)
    gateway.tell("@_all not to the bot", group="oc_group")
    gateway.tell("@_user_1 to a person", group="oc_group", mentions=[TWO])
    gateway.tell("@_user_1 from a bot", sender_type="bot", **group)
    gateway.logged("Ignored a message from ou_stranger")

    model.script(say("In the group."), say("In the topic."), say("To the other."), say("Again."))
    long = "def f():\n    return 1\n" * 1500  # comes in several frames
    first = gateway.ask(f"@_user_1 ask @_user_2 about\n{long}", **group)
    assert (first.text, first.in_thread) == ("In the group.", False)
    assert json.dumps(f"ask @Two about\n{long}".strip())[1:-1] in json.dumps(model.requests[0])
    assert gateway.ask("@_user_1 topic", thread="omt_1", **group).in_thread
    assert gateway.ask("@_user_1 mine", person=TWO, **group).text == "To the other."

    feishu.drop_connection()
    gateway.tell("a repeat", id=first.to)
    assert gateway.ask("@_user_1 more", **group).text == "Again."
    assert [b"In the group." in body for body in model.bodies] == [False, False, False, True]
    assert len(feishu.sent) == 4

    feishu.refuse_connections = True
    feishu.drop_connection()
    assert gateway.wait() == 1 and "Feishu refuses the connection" in gateway.log[-1]
