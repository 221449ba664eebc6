// The live screen of a terminal on a PTY. Every key but one goes to the program.
import { EmbeddedTerminalRenderable } from "@opentui/core"
import { createEffect, createSignal, onCleanup } from "solid-js"
import { box, line } from "./elements.ts"
import { repeat } from "./following.ts"
import { frame } from "./frame.ts"
import type { Element } from "./host.ts"
import { chordOf, makeKeySender, takeKeyboard } from "./keyboard.ts"
import { callOn, type JobRow, type RpcInput, type RpcOutput } from "./remote.ts"
import type { ViewContext } from "./ViewContext.ts"
import { isRunning } from "./describe.ts"
import { useTerminalDimensions } from "@opentui/solid"

export interface PtySize {
  readonly cols: number
  readonly rows: number
}

/** What the dialog of a live screen takes of the window, around the screen. */
const margin: PtySize = { cols: 4, rows: 5 }

/** Shrinks a PTY to what the window has room for, and gives it its size back when the calling view is gone. */
const fitToWindow = (original: () => PtySize | undefined, resize: (size: PtySize) => Promise<unknown>): void => {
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

/** Keeps the job's screen in the host's emulator, and gives the screen's width. */
const mirror = ({ tui, showError }: ViewContext, row: JobRow, terminal: EmbeddedTerminalRenderable): (() => number) => {
  const [original, setOriginal] = createSignal<PtySize | undefined>(undefined)
  const [cols, setCols] = createSignal(0)
  let shown: RpcOutput<"screen"> | undefined
  const draw = (): void => terminal.write(shown?.ansi ?? "")
  // The emulator takes a new size only at the next layout, so the screen is drawn again then.
  terminal.onTerminalResize = draw

  /** Gives whether there may be more to show. */
  const update = async (input: Pick<RpcInput<"screen">, "after">): Promise<boolean> => {
    const screen = await callOn(tui, row, "screen", input).catch(showError)
    if (!screen || terminal.isDestroyed) return false
    const isNew = screen.ansi !== shown?.ansi
    shown = screen
    if (original() === undefined) setOriginal({ cols: screen.cols, rows: screen.rows })
    setCols(screen.cols)
    terminal.width = screen.cols
    terminal.height = screen.rows
    terminal.focus()
    if (isNew) draw()
    return !screen.ended
  }
  repeat(30, () => update(shown ? { after: shown.cursor } : {}))
  // A program may print nothing when it is resized, so the new screen is fetched at once.
  fitToWindow(original, (size) => callOn(tui, row, "resize", size).then(() => update({})))
  return cols
}

const captions = {
  ended: { caution: "", hints: "esc close" },
  asked: {
    caution: "Only hidden lines are masked here. For a secret, go back with ctrl+].",
    hints: "ctrl+] back to the request",
  },
  running: { caution: "The model can read what shows here.", hints: "ctrl+] close" },
}

export const screenDialog = (views: ViewContext, row: JobRow): Element => {
  const { tui, store, colours } = views
  const type = makeKeySender(views, row)
  const terminal = new EmbeddedTerminalRenderable(tui.renderer, {
    width: 2,
    height: 1,
    flexShrink: 0,
    onData: (data, source) => source === "input" && type(data),
  })
  const cols = mirror(views, row, terminal)

  const state = (): keyof typeof captions =>
    !isRunning(store.latest(row)) ? "ended" : store.requestOf(row) === undefined ? "running" : "asked"
  // The dialog outlasts the job. If it closed by itself, the rest of what the user was typing would go to the chat.
  takeKeyboard(tui, {
    onKey: (key) => {
      if (chordOf(key) === "ctrl+]" || (state() === "ended" && key.name === "escape")) views.leave(row)
      else terminal.handleKeyPress(key)
    },
    onPaste: (paste) => terminal.handlePaste(paste),
  })

  return frame(
    views,
    {
      row,
      hints: () => captions[state()].hints,
      width: () => Math.max(cols(), captions.asked.caution.length) + margin.cols,
    },
    line(
      () => captions[state()].caution,
      () => (state() === "asked" ? colours.warning() : colours.muted()),
    ),
    box({}, terminal),
  )
}
