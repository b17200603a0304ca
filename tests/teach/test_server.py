"""`s2s explain --serve`."""

import http.client
import json
from urllib.parse import urlsplit

import numpy as np
import pytest
import teaching_models as models
from lessons import served


def ask(server, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    try:
        connection.request(method, path, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    finally:
        connection.close()


def change(server, **asked):
    status, text = ask(server, "POST", f"{urlsplit(server.url).path}point", json.dumps(asked))
    return status, json.loads(text)


def results(data):
    return [result["text"] for result in data["walks"]["push"]["results"]]


@pytest.fixture(scope="module")
def server():
    with served(models.series, 0.3, 2.0, 2) as running:
        yield running


def test_it_needs_its_own_address_and_token(server):
    path = urlsplit(server.url).path
    assert server.server_address[0] == "127.0.0.1"
    assert len(server.token) >= 32
    assert ask(server, "GET", path)[0] == 200
    for method, other in [("GET", "/"), ("GET", f"{path[:-2]}/"), ("POST", "/point")]:
        assert ask(server, method, other)[0] == 403
    assert ask(server, "GET", path, Host="another.name")[0] == 403


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        *(
            ({"numbers": {"x": [x]}}, "x must be a finite")
            for x in ["1+1", "", "nan", "1e999", True, [1]]
        ),
        ({"numbers": {"x": [1, 2]}}, "x needs 1 number"),
        ({"numbers": {"z": [1]}}, "can be changed are x, y, n"),
        ({"numbers": {"n": ["2.5"]}}, "whole numbers"),
        ({"numbers": {"n": ["1e12"]}}, "at most 1,000,000"),
        ({"rate": "fast"}, "the rate must be"),
        ({"rate": 1, "steps": 0}, "steps must be a whole number"),
        ({"point": 3}, "no point"),
    ],
)
def test_a_bad_request_gets_a_message_and_changes_nothing(server, asked, message):
    before = server.classroom.page()
    status, data = change(server, **asked)
    assert status == 400
    assert message in data["message"]
    assert server.classroom.page() == before


def test_numbers_are_edited_and_descend():
    with served(models.lecture, 3, 5) as server:
        assert change(server, numbers={"x": ["1"], "y": [2]})[1]["title"] == "lecture(x=1, y=2)"
        data = change(server, rate="0.25")[1]  # the gradient at (1, 2) is (4, 2)
        assert results(data) == ["lecture = 1", "dlecture/dx = 1", "dlecture/dy = 0"]
        assert data["form"]["history"] == ["4", "1"]
        assert "lecture(x=0, y=1.5)" in server.classroom.page()
        assert "smaller rate" in change(server, rate=1e9, steps=1000)[1]["message"]
        assert ask(server, "POST", f"/{server.token}/point", "x = 1")[0] == 400


def test_a_point_at_which_the_function_fails_gets_its_message():
    with served(models.three, 1, 2) as server:
        assert "ZeroDivisionError" in change(server, numbers={"y": [0]})[1]["message"]


@pytest.mark.slow
def test_an_entry_of_an_array_is_edited():
    with served(models.slices, models.VECTOR) as server:
        data = change(server, numbers={"x": [1, 2, "3", 4]})[1]
        assert results(data)[0] == f"slices = {models.slices(np.arange(1.0, 5)):.6g}"
