"""Draws with the library that the first argument names."""

import signal
import sys
import time

signal.alarm(50)

if sys.argv[1] == "rich":
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    with Progress("{task.description}", BarColumn(), MofNCompleteColumn(), auto_refresh=False) as progress:
        tasks = [progress.add_task(name, total=60) for name in ["fetch", "构建", "test 🧪"]]
        for step in range(60):
            if step == 30:
                progress.console.print("warning: halfway")
            for task in tasks:
                progress.advance(task)
            progress.refresh()
elif sys.argv[1] == "tqdm":
    from tqdm import tqdm

    style = {"bar_format": "{desc} |{bar}| {n}/{total}", "mininterval": 0}
    for epoch in tqdm(range(5), desc="epochs", **style):
        for batch in tqdm(range(40), desc="batches", leave=False, **style):
            if (epoch, batch) == (2, 20):
                tqdm.write("warning: halfway")
            time.sleep(0.001)
else:
    from prompt_toolkit import prompt

    # In the top left corner, tmux would take the prompt's erasure for a clear, and keep it twice.
    print("New project")
    print("Made", prompt("Project name: "))
