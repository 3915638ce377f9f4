"""Feishu's events, in the shapes of the official SDK's models, and sealed as its webhook sends them."""

import base64
import hashlib
import json
import os
import time

from Crypto.Cipher import AES
from Crypto.Util.Padding import pad

APP_ID, APP_SECRET = "cli_test", "stand-in-app-secret"
ENCRYPT_KEY, VERIFICATION_TOKEN = "stand-in-encrypt-key", "stand-in-verification"
BOT, ONE, TWO = "ou_bot", "ou_one", "ou_two"
TENANT = "tenant"


def _event(kind, body):
    header = {"event_id": os.urandom(16).hex(), "event_type": kind, "create_time": str(int(time.time() * 1000))}
    header |= {"token": VERIFICATION_TOKEN, "app_id": APP_ID, "tenant_key": TENANT}
    return {"schema": "2.0", "header": header, "event": body}


def message(content, *, kind="text", person=ONE, group="", mentions=(), thread=None, sender_type="user", id=None):
    """`content` is a text, or the content of another `kind`. `@_user_1` in it stands for the first of `mentions`."""
    body = {
        "message_id": id or f"om_{os.urandom(8).hex()}",
        "create_time": str(int(time.time() * 1000)),
        "chat_id": group or f"oc_with_{person}",
        "chat_type": "group" if group else "p2p",
        "message_type": kind,
        "content": json.dumps({"text": content} if kind == "text" else content),
    }
    if thread:
        body["thread_id"] = thread
    if mentions:
        body["mentions"] = [
            {"key": f"@_user_{number}", "id": {"open_id": one}, "name": one[3:].title(), "tenant_key": TENANT}
            for number, one in enumerate(mentions, 1)
        ]
    sender = {"sender_id": {"open_id": person, "user_id": None}, "sender_type": sender_type, "tenant_key": TENANT}
    return _event("im.message.receive_v1", {"sender": sender, "message": body})


def id_of(event):
    return event["event"]["message"]["message_id"]


def press(value, person=ONE):
    operator = {"tenant_key": TENANT, "open_id": person}
    action = {"tag": "button", "value": value}
    return _event("card.action.trigger", {"operator": operator, "token": "c-1", "action": action, "host": "im_message"})


def sealed(event, at, key=ENCRYPT_KEY):
    """The body and the headers of a request to a webhook."""
    cipher = AES.new(hashlib.sha256(key.encode()).digest(), AES.MODE_CBC)
    secret = cipher.iv + cipher.encrypt(pad(json.dumps(event).encode(), AES.block_size))
    body = json.dumps({"encrypt": base64.b64encode(secret).decode()}).encode()
    return body, signed(body, at, key)


def signed(body, at, key=ENCRYPT_KEY):
    stamp, nonce = at if isinstance(at, str) else str(int(at)), os.urandom(8).hex()
    signature = hashlib.sha256((stamp + nonce + key).encode() + body).hexdigest()
    return {"X-Lark-Request-Timestamp": stamp, "X-Lark-Request-Nonce": nonce, "X-Lark-Signature": signature}
