// The output of a job that has no live screen. A running terminal on pipes also takes lines of input.
import { createElement, useTerminalDimensions } from "@opentui/solid"
import { fill, line, text, when } from "./elements.ts"
import { followTail } from "./following.ts"
import { frame } from "./frame.ts"
import type { Element } from "./host.ts"
import { chordOf, makeLineInput, takeKeyboard } from "./keyboard.ts"
import type { Row } from "./remote.ts"
import { makeTypist } from "./typist.ts"
import type { Views } from "./Views.ts"
import { isRunning, plain } from "./wording.ts"

const mostLines = 500

export const outputDialog = (views: Views, row: Row): Element => {
  const { tui, board, tones } = views
  const window = useTerminalDimensions()
  const height = (): number => Math.max(3, window().height - 12)
  const tail = followTail(tui, () => board.latest(row), mostLines)
  const output = fill(
    createElement("scrollbox"),
    {
      height,
      marginTop: 1,
      marginBottom: 1,
      stickyScroll: true,
      stickyStart: "bottom",
      scrollbarOptions: { visible: false },
    },
    text(() => tail() || "(no output)", tones.base),
  )

  const input = makeLineInput()
  const type = makeTypist(views, row)
  const takesInput = (): boolean => row.kind === "terminal" && isRunning(board.latest(row))
  const isAsked = (): boolean => board.requestOf(row) !== undefined
  const leave = (): void => views.leave(row)
  const actions: Record<string, () => void> = {
    escape: leave,
    "ctrl+]": leave,
    "ctrl+c": leave,
    up: () => output.scrollBy(-1),
    down: () => output.scrollBy(1),
    pageup: () => output.scrollBy(-height()),
    pagedown: () => output.scrollBy(height()),
    return: () => takesInput() && type(Buffer.from(`${input.take()}\n`)),
  }
  takeKeyboard(tui, { onKey: (key) => (actions[chordOf(key)] ?? input.onKey)(key), onPaste: input.onPaste })

  const hints = (): string =>
    `${takesInput() ? "enter send the line, NOT masked · " : ""}↑↓ scroll · esc ${isAsked() ? "back to the request" : "close"}`
  return frame(
    views,
    { row, hints },
    output,
    when(takesInput, () => line(() => `> ${plain(input.value())}▏`, tones.base)),
  )
}
