// The output of a job that has no live screen. A running terminal on pipes also takes lines of input.
import { createElement, useTerminalDimensions } from "@opentui/solid"
import { fill, line, text, when } from "./elements.ts"
import { followTail } from "./following.ts"
import { frame } from "./frame.ts"
import type { Element } from "./host.ts"
import { makeKeySender, takeLineInput } from "./keyboard.ts"
import type { JobRow } from "./remote.ts"
import type { ViewContext } from "./ViewContext.ts"
import { isRunning, plain } from "./describe.ts"

const mostLines = 500

export const outputDialog = (views: ViewContext, row: JobRow): Element => {
  const { tui, store, colours } = views
  const window = useTerminalDimensions()
  const height = (): number => Math.max(3, window().height - 12)
  const tail = followTail(tui, () => store.latest(row), mostLines)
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
    text(() => tail() || "(no output)", colours.base),
  )

  const type = makeKeySender(views, row)
  const takesInput = (): boolean => row.kind === "terminal" && isRunning(store.latest(row))
  const isAsked = (): boolean => store.requestOf(row) !== undefined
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
  const input = takeLineInput(tui, actions)

  const hints = (): string =>
    `${takesInput() ? "enter send the line, NOT masked · " : ""}↑↓ scroll · esc ${isAsked() ? "back to the request" : "close"}`
  return frame(
    views,
    { row, hints },
    output,
    when(takesInput, () => line(() => `> ${plain(input.value())}▏`, colours.base)),
  )
}
