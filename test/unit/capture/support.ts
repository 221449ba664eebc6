import { Effect } from "effect"
import { Capture } from "../../../packages/custody/src/index.ts"

export const run = Effect.runPromise
export const failure = (effect) => run(Effect.flip(effect))

export const cast = (...lines) =>
  lines.map((line) => (typeof line === "string" ? line : JSON.stringify(line))).join("\n")

/** A whole capture that exited with 0. A string is output, 10 ms after the frame before. */
export const captureOf = async (frames, rest = {}) => {
  const capture = {
    ...(await run(Capture.parse(cast({ version: 3, term: { cols: 20, rows: 5 } }, [0, "x", "0"])))),
    frames: frames.map((frame, index) => ({
      at: index * 10,
      ...(typeof frame === "string" ? { type: "output", data: frame } : frame),
    })),
    durationMs: frames.length * 10,
    ...rest,
  }
  return { ...capture, screen: await run(Capture.screenAt(capture)) }
}
