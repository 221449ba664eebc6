import { useTerminalDimensions } from "@opentui/solid"
import { createEffect, onCleanup } from "solid-js"

export interface PtySize {
  readonly cols: number
  readonly rows: number
}

/** What the dialog of a live screen takes of the window, around the screen. */
export const margin: PtySize = { cols: 4, rows: 5 }

/** Shrinks a PTY to what the window has room for, and gives it its size back when the calling view is gone. */
export const fitToWindow = (original: () => PtySize | undefined, resize: (size: PtySize) => Promise<unknown>): void => {
  const window = useTerminalDimensions()
  let asked: PtySize | undefined
  let lastCall: Promise<unknown> = Promise.resolve()
  const ask = (size: PtySize | undefined): void => {
    const from = asked ?? original()
    if (size === undefined || (size.cols === from?.cols && size.rows === from.rows)) return
    asked = size
    // A resize fails only if the job or its server has gone, which the dialog shows.
    lastCall = lastCall.then(() => resize(size)).catch(() => {})
  }
  const fit = (wanted: number, room: number): number => Math.max(2, Math.min(wanted, room))
  createEffect(() => {
    const size = original()
    const { width, height } = window()
    ask(size && { cols: fit(size.cols, width - margin.cols), rows: fit(size.rows, height - margin.rows) })
  })
  onCleanup(() => ask(original()))
}
