"""Settings files as people save them."""

import json

import pytest

import fta
import fta_tf1

TEXT = '{\n  "name": "TCDQN",\n  "note": "größe",\n  "n_tiles": 10,\n  "fta_input_max": 5,\n  "fta_eta": 0.5\n}\n'


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("10", "10.0").replace("0.5", "5E-1").encode(),
        TEXT.replace("{", '{"n_tiles": 10, "fta_input_min": null,').encode(),
    ],
    ids=["plain", "bom", "utf-16", "crlf", "spelled", "repeated"],
)
def test_the_same_settings_however_they_are_saved(tmp_path, content):
    (tmp_path / "Params.json").write_bytes(content)
    assert fta_tf1.FTA(tmp_path / "Params.json").tiling == fta.Tiling(-5, 5, 10, 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "Params.json cannot be read as JSON"),
        (TEXT[:-12].encode(), "Params.json cannot be read as JSON.*line 6"),
        (TEXT.encode("cp1252"), "Params.json cannot be read as JSON.*utf-8"),
        (TEXT.replace("{", '{"n_tiles": 20,').encode(), "n_tiles is given twice, as 20 and as 10"),
        (TEXT.replace(": 5,", ": null,").encode(), "fta_input_max is null"),
        (f"[{TEXT}]".encode(), "holds a list"),
        (b'{"agent_names": ["TCDQN"], "TCDQN": {"sweeps": {"n_tiles": [20]}}}', "not a sweep file"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, content, message):
    (tmp_path / "Params.json").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        fta_tf1.FTA(tmp_path / "Params.json")


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_other_keys_of_a_runs_file_are_passed_over(acrobot, params, tmp_path, gives_recorded_q_values):
    others = {
        "sweeps": {"n_tiles": [10, 20], "fta_eta": [2.0]},
        "saveName": "NoTargetTCDQN",
        "actfunctypeFTAstrength": "linear",
        "self_strength": False,
        "extra_strength": False,
        "sparse_dim": None,
        "test_tiling": False,
        "stateDim": 6,
        "actionDim": 3,
        "stateBound": None,
        "actionBound": None,
        "statescale": 1.0,
        "model_n_h1": 32,
        "usetanh": 0,
    }
    (tmp_path / "Params.json").write_text(json.dumps(others | params))
    gives_recorded_q_values(fta_tf1.load(acrobot, str(tmp_path / "Params.json"), to="numpy"))


def test_a_missing_bound_is_the_agents_default_and_the_dict_is_left_alone(acrobot):
    params = {"name": "TCDQN"}
    with pytest.warns(UserWarning, match="no fta_input_max"):
        network = fta_tf1.load(acrobot, params, to="torch")
    tiling = network[3].tiling
    assert (tiling.low, tiling.high, tiling.tiles, tiling.eta) == (-1, 1, 20, 0.1)
    assert params == {"name": "TCDQN"}
