// What a wait gives of a log: all from a cursor on, cut to its head and tail like a result's `text`.
import { Effect } from "effect"
import { inSlices, type Steps } from "../../model/steps.ts"
import type { Read } from "../../model/reading.ts"
import { firstCharacter } from "../text/boundaries.ts"
import { Excerpter, rawPerText } from "../text/Excerpter.ts"
import type { Excerpt } from "../text/text.ts"
import { type Readable, type Run, runsFrom } from "./reads.ts"

type Excerpted = Excerpt & Pick<Read, "cursor">

/** How much output that leaves little text is rendered for an excerpt, before it goes on at the end. */
const longestFlood = 4 * 1024 * 1024

function* readExcerpt(source: Readable, from: number, limit: number): Steps<Excerpted> {
  const excerpter = new Excerpter(source, limit, from > 0)
  const window = limit * rawPerText
  let cursor = from
  const render = (run: Run): void => {
    excerpter.skip(run.cursor - run.bytes.length - cursor)
    excerpter.write(run.bytes.toString())
    cursor = run.cursor
  }
  for (const run of runsFrom(source, from, Math.max(window, longestFlood))) {
    yield render(run)
    if (excerpter.hasHead) break
  }
  const start = source.log.size - window
  const next = start > cursor ? start + firstCharacter(source.log.slice(start, 3).bytes) : cursor
  for (const run of runsFrom(source, next, Infinity)) yield render(run)
  return { ...excerpter.finish(), cursor }
}

/** The excerpt that was last begun for each job, until it is done. */
const begun = new WeakMap<Readable, { readonly key: string; readonly steps: Iterator<void, Excerpted, void> }>()

/** Waits that end together share the work: each takes steps of the same excerpt. */
export const excerptFrom = (source: Readable, from: number, limit: number): Effect.Effect<Excerpted> =>
  inSlices(() => {
    const key = [from, limit, source.log.size, source.complete].join()
    const known = begun.get(source)
    if (known?.key === key) return known.steps
    const own = readExcerpt(source, from, limit)
    let last: IteratorResult<void, Excerpted> | undefined
    const steps = { next: () => (last = last?.done === true ? last : own.next()) }
    begun.set(source, { key, steps })
    return steps
  }, source).pipe(Effect.ensuring(Effect.sync(() => begun.delete(source))))
