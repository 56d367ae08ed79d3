"""What may happen between two calls. Each change returns a line for the history, or None if it does
not apply to the project as it is."""

import mmap
import os
import threading
import time
from dataclasses import replace

from fragments import header
from project import LONG_AGO, SUBS, Link, Text

SETTLED = 2.2  # Seconds, after which Cubby trusts a file's stamp.
OWN_CHANGES = ("checkout", "sub", "drawn", "drawn too", "toolchain")


def files_in_use(episode, kind=Text):
    """Mostly those that the present call may read."""
    project = episode.project
    settings = project.settings
    checkout = settings["checkout"] if episode.rng.random() < 0.8 else project.checkouts[0]
    idle = tuple(f"{checkout}/{sub}/" for sub in SUBS if sub != settings["sub"])
    return [name for name, entry in sorted(project.tree.files.items())
            if isinstance(entry, kind) and name.startswith((checkout + "/", "wrap/level"))
            and not name.startswith(idle) and not name.endswith("CMakeCache.txt")
            and (not name.endswith("extra.txt") or "extra.txt" in str(settings.values()))]


def pick_file(episode):
    """The fragments' files are likelier than those that every project has."""
    names = files_in_use(episode)
    weights = [1 if name.endswith(("one.h", "two.h")) else 3 for name in names]
    return episode.rng.choices(names, weights)[0]


def with_twins(episode, name):
    """The file, and half of the time its equals in the other checkout and the other sub-folder."""
    files = episode.project.tree.files
    if episode.rng.random() < 0.5:
        return [name]
    return [other for other in sorted(files) if files[other] == files[name]
            and os.path.basename(other) == os.path.basename(name)]


def edited(episode, name):
    """The file with another choice in one slot. Later slots are the fragments', and likelier."""
    text = episode.project.tree.files[name]
    slots = text.slots()
    if not slots:
        return text
    slot = episode.rng.choices(range(len(slots)), [1 + i * i for i in range(len(slots))])[0]
    others = [pick for pick in range(len(slots[slot])) if pick != text.held()[slot]]
    return text.with_pick(slot, episode.rng.choice(others))


def edit_line(old, new):
    changed = [f"{slot[before]!r} to {slot[after]!r}"
               for slot, before, after in zip(old.slots(), old.held(), new.held())
               if before != after]
    return ", ".join(changed)


def mtime_of(episode, name):
    return os.stat(episode.project.tree.path(name)).st_mtime_ns


def edit(episode):
    tree, rng = episode.project.tree, episode.rng
    name = pick_file(episode)
    old, new, names = tree.files[name], edited(episode, name), with_twins(episode, name)
    in_place, keep_time = rng.random() < 0.6, rng.random() < 0.3
    for twin in names:
        tree.write(twin, new, in_place, mtime_of(episode, twin) if keep_time else None)
    return (f"{' '.join(names)}: {edit_line(old, new)}" + ", in place" * in_place
            + ", time restored" * keep_time)


def edit_twice_in_one_tick(episode):
    """The second edit follows the first, and a call that saw the first, within one tick of the
    clock whenever that call is a hit. Setting the time makes it so on a slow machine too."""
    tree, name = episode.project.tree, pick_file(episode)
    old, new = tree.files[name], edited(episode, name)
    episode.call_unjudged()
    tree.write(name, old, in_place=True)
    mtime = mtime_of(episode, name)
    episode.call_unjudged()
    tree.write(name, new, True, episode.rng.choice([mtime, None]))
    return f"{name}: {edit_line(old, new)}"


def edit_through_mapping(episode):
    """A write to a page that is dirty already changes no stamp. Only `check = contents` sees it."""
    project, name = episode.project, pick_file(episode)
    with open(project.tree.path(name), "r+b") as file:
        at = file.read().find(b"= 101")
        if at < 0:
            return None
        episode.cache.base["CUBBY_CHECK"] = "contents"
        with mmap.mmap(file.fileno(), 0) as pages:
            pages[at:at + 5] = b"= 101"
            time.sleep(SETTLED)
            episode.call_unjudged()
            pages[at:at + 5] = b"= 909"
    return f"{name}: 101 to 909, and check = contents from now on"


def reformat(episode, change):
    tree = episode.project.tree
    name = pick_file(episode)
    if not name.endswith((".h", episode.project.suffix)):
        return None
    text, names = tree.files[name], with_twins(episode, name)
    for twin in names:
        tree.write(twin, replace(text, template=change(text.template)))
    return " ".join(names)


def shift_lines(episode):
    return reformat(episode, lambda template: "\n" + template)


def shift_columns(episode):
    return reformat(episode, lambda template: template.replace("\nint ", "\n int ")
                    .replace("enum {", " enum {").replace(" return ", "  return "))


def touch(episode):
    name = pick_file(episode)
    seconds = episode.rng.choice([None, LONG_AGO, LONG_AGO - 100, LONG_AGO + 100])
    os.utime(episode.project.tree.path(name), seconds and (seconds, seconds))
    return f"{name} to {seconds or 'now'}"


def shadowing_header(episode):
    settings, rng = episode.project.settings, episode.rng
    folder = rng.choice([settings["sub"], "near", "middle", "far"])
    stem = rng.choice(["one", "two", "optional"])
    return f"{settings['checkout']}/{folder}/{stem}.h", header(stem).with_pick(1, rng.randrange(5))


def add_header(episode):
    name, text = shadowing_header(episode)
    episode.project.tree.write(name, text)
    return name


def delete_header(episode):
    name = pick_file(episode)
    if not name.endswith(".h"):
        return None
    episode.project.tree.remove(name)
    return name


def other_twin(episode):
    """A header that stands for another, and something else that it might be."""
    files = episode.project.tree.files
    names = [name for name in files_in_use(episode, (Text, Link)) if name.endswith("_b.h")]
    if not names:
        return None, None
    name = episode.rng.choice(names)
    forms = []
    for target in (name.replace("_b.h", "_a.h"), name.replace("_b.h", "_c.h")):
        if target in files:
            base = os.path.basename(target)
            forms += [files[target], Link(base), Link(base, hard=True)]
    forms = [form for form in forms if form != files[name]]
    return (name, episode.rng.choice(forms)) if forms else (None, None)


def relink(episode):
    name, entry = other_twin(episode)
    if not name:
        return None
    episode.project.tree.write(name, entry, mtime=episode.rng.choice([None, LONG_AGO * 10**9]))
    return f"{name} becomes {entry if isinstance(entry, Link) else 'a copy'}"


def switch_branch(episode):
    """Saves the tree as a branch and checks out an earlier one, with new times or its old ones."""
    tree = episode.project.tree
    episode.save_branch()
    number = episode.rng.randrange(len(episode.branches) - 1)
    files, mtimes = episode.branches[number]
    old_times = episode.rng.random() < 0.5
    tree.go_back_to(files)
    for name, entry in files.items():
        if name in mtimes and name.startswith(episode.project.settings["checkout"] + "/"):
            tree.write(name, entry, mtime=mtimes[name] if old_times else None)
    return f"{number}, with {'old' if old_times else 'new'} times"


def turn(episode, name):
    project = episode.project
    values = [value for value in project.dials[name].values if value != project.settings[name]]
    if not values:
        return None
    project.settings[name] = episode.rng.choice(values)
    return f"{name}: {project.settings[name]}"


def turn_dial(episode):
    names = [name for name, dial in episode.project.dials.items()
             if len(set(dial.values)) > 1 and name not in OWN_CHANGES]
    return turn(episode, episode.rng.choice(names)) if names else None


def other_checkout(episode):
    return turn(episode, "checkout")


def other_sub_folder(episode):
    return turn(episode, "sub")


def other_toolchain(episode):
    return turn(episode, "toolchain") if "toolchain" in episode.project.dials else None


def draw_option(episode):
    project, rng = episode.project, episode.rng
    if "drawn" not in project.dials:
        return None
    name = rng.choice(["drawn", "drawn too"])
    if project.settings[name] and rng.random() < 0.25:
        return turn(episode, name)
    project.dial(name, "option", *episode.help_options.draw(rng), None, plain=False)
    return project.settings[name]


def fresh_store(episode):
    if not episode.cache.server:
        return None
    episode.cache.drop_store("writer")
    return "the server keeps its results"


def settle(episode):
    time.sleep(SETTLED)
    episode.call_unjudged()
    return "files are old enough for their stamps to count"


def race(episode):
    """A file goes back and forth while a compile runs. That compile may give anything, but it must
    store nothing that is wrong for either state."""
    tree, rng = episode.project.tree, episode.rng
    name, other = other_twin(episode)
    if not name and rng.random() < 0.5:
        name, other = shadowing_header(episode)
    elif not name:
        name = pick_file(episode)
        other = edited(episode, name)
    states = [tree.files.get(name), other]
    in_place = rng.random() < 0.5

    def put(state):
        if state:
            tree.write(name, state, in_place)
        else:
            tree.remove(name)

    # A line that no call has seen makes this one a miss.
    settings = episode.project.settings
    source = f"{settings['checkout']}/{settings['sub']}/{episode.project.source}"
    if name != source:
        text = tree.files[source]
        line = f"int race{len(episode.history)};\n"
        tree.write(source, replace(text, template=text.template + line))

    done = threading.Event()
    pauses = [episode.compile_seconds * rng.uniform(0.02, 0.6) for _ in range(rng.choice([2, 40]))]

    def flip():
        for count, pause in enumerate(pauses, 1):
            if done.wait(pause):
                break
            put(states[count % 2])

    thread = threading.Thread(target=flip)
    try:
        episode.call_unjudged(meanwhile=thread.start)
    finally:
        done.set()
        thread.join()
    last = states[rng.random() < 0.25]
    if tree.files.get(name) != last:
        put(last)
    return f"{name} {'changed' if states[0] else 'came and went'} during a compile"


# With how often each is tried.
CHANGES = {edit: 20, turn_dial: 28, other_checkout: 14, other_sub_folder: 9, draw_option: 45,
           other_toolchain: 15, relink: 15, touch: 7, add_header: 3, delete_header: 2,
           shift_lines: 2, shift_columns: 2, switch_branch: 2, edit_twice_in_one_tick: 1.5,
           race: 4, fresh_store: 1.5, settle: 0.7, edit_through_mapping: 0.3}
FAVOURITES = (edit, edit, edit, turn_dial, turn_dial, other_checkout, other_sub_folder,
              other_sub_folder, touch, race)
