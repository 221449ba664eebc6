// The `output` of a wait: the log from a cursor on, cut to its head and tail like a result's `text`.
import { Effect, Fiber } from "../../effect.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import type { Read } from "../../model/reading.ts"
import { Excerpter, rawPerText } from "../text/Excerpter.ts"
import type { Excerpt } from "../text/text.ts"
import { cursorOfLast, type LogSource, type LogRange, rangesFrom, rendererAt } from "./reads.ts"

type Excerpted = Excerpt & Pick<Read, "cursor">

/** Output that keeps redrawing may never fill the head. After this many bytes of it, the excerpt jumps to the end. */
const longestFlood = 4 * 1024 * 1024

const readExcerpt = Effect.fnUntraced(function* (
  source: LogSource,
  from: number,
  limit: number,
): Effect.fn.Return<Excerpted> {
  const excerpter = new Excerpter(source, limit, rendererAt(source, from))
  const window = limit * rawPerText
  let cursor = from
  const render = (range: LogRange): void => {
    excerpter.skip(range.cursor - range.bytes.length - cursor)
    excerpter.write(range.bytes.toString())
    cursor = range.cursor
  }
  for (const range of rangesFrom(source, from, Math.max(window, longestFlood))) {
    yield* yieldIfBusy
    render(range)
    if (excerpter.hasHead) break
  }
  const next = Math.max(cursor, cursorOfLast(source, window))
  for (const range of rangesFrom(source, next, Infinity)) {
    yield* yieldIfBusy
    render(range)
  }
  return { ...excerpter.finish(), cursor }
})

/** The excerpt that is being made for each job. */
const begun = new WeakMap<LogSource, { readonly key: string; readonly fiber: Fiber.Fiber<Excerpted> }>()

/** Waits that end together share one excerpt. Its work is bounded, so nobody needs to interrupt it. */
export const excerptFrom = Effect.fnUntraced(function* (
  source: LogSource,
  from: number,
  limit: number,
): Effect.fn.Return<Excerpted> {
  const key = [from, limit, source.log.size, source.complete].join()
  const known = begun.get(source)
  if (known?.key === key) return yield* Fiber.join(known.fiber)
  const fiber = yield* Effect.forkDetach(readExcerpt(source, from, limit), { startImmediately: true })
  begun.set(source, { key, fiber })
  fiber.addObserver(() => begun.delete(source))
  return yield* Fiber.join(fiber)
})
