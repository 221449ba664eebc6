import { useTerminalDimensions } from "@opentui/solid"
import { createEffect, onCleanup } from "solid-js"

export interface Size {
  readonly cols: number
  readonly rows: number
}

/** What the dialog of a live screen takes of the window, around the screen. */
export const margin: Size = { cols: 4, rows: 5 }

/** Shrinks a PTY to what the window has room for, and gives it its size back when the calling view is gone. */
export const fitToWindow = (original: () => Size | undefined, resize: (size: Size) => Promise<unknown>): void => {
  const window = useTerminalDimensions()
  let asked: Size | undefined
  let turn: Promise<unknown> = Promise.resolve()
  const ask = (size: Size | undefined): void => {
    const from = asked ?? original()
    if (size === undefined || (size.cols === from?.cols && size.rows === from.rows)) return
    asked = size
    // A resize fails only if the job or its server has gone, which the dialog shows.
    turn = turn.then(() => resize(size)).catch(() => {})
  }
  const fit = (wanted: number, room: number): number => Math.max(2, Math.min(wanted, room))
  createEffect(() => {
    const size = original()
    const { width, height } = window()
    ask(size && { cols: fit(size.cols, width - margin.cols), rows: fit(size.rows, height - margin.rows) })
  })
  onCleanup(() => ask(original()))
}
