import { createSignal, onCleanup } from "solid-js"
import type { Tui } from "./host.ts"
import { callOn, type JobRow } from "./remote.ts"
import { isRunning, messageOf, plain } from "./describe.ts"

/** Repeats a step, with a pause between, until it gives `false` or the calling view is gone. */
export const repeat = (pauseMs: number, step: () => Promise<boolean>): void => {
  let timer: ReturnType<typeof setTimeout> | undefined
  let isGone = false
  const run = async (): Promise<void> => {
    if ((await step()) && !isGone) timer = setTimeout(run, pauseMs)
  }
  void run()
  onCleanup(() => {
    isGone = true
    clearTimeout(timer)
  })
}

/** A job's last lines, kept up to date while it runs. */
export const followTail = (tui: Tui, row: () => JobRow, lines: number): (() => string) => {
  const [tail, setTail] = createSignal("")
  repeat(300, async () => {
    const wasRunning = isRunning(row())
    const { text } = await callOn(tui, row(), "tail", { lines }).catch((error) => ({ text: messageOf(error) }))
    setTail(plain(text).trimEnd())
    return wasRunning
  })
  return tail
}
