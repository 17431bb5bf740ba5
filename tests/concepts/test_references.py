import json
import unicodedata

import pytest
from PIL import Image

from dyme.concepts.hierarchy import Hierarchy
from dyme.concepts.lists import BadList, ListLimits, ListTooLarge, read_list, read_list_file
from dyme.pictures import BadPicture
from dyme_adapters.canonical import digest_of
from tests.references import CUB, LION, saved


def on_disk(folder, text, files, **limits):
    for name, data in {"list.csv": text.encode(), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return read_list_file(folder / "list.csv", ListLimits(**limits))


def digests(listed, id):
    return [picture.digest for picture in listed.hierarchy[id].pictures]


@pytest.mark.parametrize(
    "cell",
    [
        "léon.png;cub 1.jpeg",
        " LÉON.PNG ; cub 1.jpeg; ",
        '"léon.png, cub 1.jpeg"',
        '"léon.png\ncub 1.jpeg"',
        r"C:\Users\Ann\léon.png;./cub 1.jpeg;léon.png",
    ],
)
def test_a_cell_finds_its_files_however_it_is_typed(tmp_path, cell):
    files = {unicodedata.normalize("NFD", "léon.png"): LION, "cub 1.jpeg": CUB}
    listed = on_disk(tmp_path, f"Name,Reference pictures\nSimba,{cell}\nTimon,", files)
    assert digests(listed, "simba") == [digest_of(LION), digest_of(CUB)]
    assert (digests(listed, "timon"), listed.warnings) == ([], ())
    records = json.loads(json.dumps(listed.hierarchy.to_records()))
    assert Hierarchy.from_records(records) == listed.hierarchy


def test_folders_keep_files_of_one_name_apart(tmp_path):
    text = "name,pictures\nSimba,a/1.png\nNala,b\\1.png"
    listed = on_disk(tmp_path / "nested", text, {"a/1.png": LION, "b/1.png": CUB})
    assert digests(listed, "simba") + digests(listed, "nala") == [digest_of(LION), digest_of(CUB)]
    with pytest.raises(BadList, match=r"row 3: .1.png. is named in two folders"):
        on_disk(tmp_path / "flat", text, {"1.png": LION})


@pytest.mark.parametrize("cell", ["gone.png", "../outside.png", "https://example.com/a.png", "."])
def test_a_file_that_is_not_in_the_folder_refuses_the_list(tmp_path, cell):
    with pytest.raises(BadList, match=r"list.csv, row 2: there is no picture"):
        on_disk(tmp_path / "in", f"name,pictures\nSimba,{cell}", {"../outside.png": LION})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (LION[:200], "damaged"),
        (saved(Image.new("RGB", (64, 64), "red")), "blank"),
        (saved(Image.radial_gradient("L").resize((8, 8))), "too small"),
    ],
    ids=range(3),
)
def test_a_useless_picture_refuses_the_list_by_name(tmp_path, data, cause):
    with pytest.raises(BadPicture, match=f"^a.png: .*{cause}"):
        on_disk(tmp_path, "name,pictures\nSimba,a.png", {"a.png": data})


def test_the_count_of_pictures_is_limited(tmp_path):
    with pytest.raises(ListTooLarge, match="more than 1 pictures"):
        files = {"a.png": LION, "b.png": CUB}
        on_disk(tmp_path, "name,pictures\nSimba,a.png;b.png", files, max_pictures=1)


def test_a_brand_with_pictures_is_guarded_beside_its_characters(tmp_path):
    text = "brand,character,pictures\nAcme,,logo.png\nAcme,Milo,\nZed,Juniper,"
    guarded = on_disk(tmp_path, text, {"logo.png": LION}).hierarchy.guarded
    assert [concept.name for concept in guarded] == ["Acme", "Milo", "Juniper"]


def read(text):
    return read_list(text.encode(), "list.csv").hierarchy


def refused(hierarchy):
    return {hierarchy[id].name for id in hierarchy.refused}


def test_refuse_passes_down_and_the_stricter_notice_wins():
    first = read("brand,character,action\nAcme,Milo,\nAcme,Juniper,Erase\nZed,Ann Lee, REFUSE ")
    assert refused(first) == {"Zed", "Ann Lee"}
    second = read("brand,character,action\nAcme,,refuse\nZed,Ann Lee,erase\nZed,Bo Ray,")
    for notices in ([first, second], [second, first]):
        assert refused(Hierarchy.merge(notices)) == {"Acme", "Milo", "Juniper", "Ann Lee"}


def test_a_whole_notice_refuses_its_own_rows_and_not_their_relatives():
    notices = [read("brand,character\nAcme,Milo"), read("brand,character\nAcme,Ann Lee").refusing()]
    assert refused(Hierarchy.merge(notices)) == {"Ann Lee"}


def test_a_misspelt_action_is_not_taken_for_erase():
    with pytest.raises(BadList, match=r'row 2: "refsue" is not an action'):
        read("name,action\nAnn Lee,refsue")
