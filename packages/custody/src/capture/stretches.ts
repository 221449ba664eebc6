// A recording as an emulator takes it: stretches of output, with the resizes between them.
import { bytesOf, type Frame } from "../model/Capture.ts"

export type Resize = Extract<Frame, { readonly type: "resize" }>

/** Each write has a cost of its own, so small frames are joined. The bounds keep the joining itself short. */
const [mostBytes, mostFrames] = [1024 * 1024, 8192]

export function* stretchesOf(frames: ReadonlyArray<Frame>): Generator<Buffer | Resize, undefined> {
  const batch: Array<Buffer> = []
  let size = 0
  function* flush(): Generator<Buffer> {
    const bytes = batch.length === 1 ? batch.pop() : Buffer.concat(batch.splice(0))
    size = 0
    for (let at = 0; bytes !== undefined && at < bytes.length; at += mostBytes) yield bytes.subarray(at, at + mostBytes)
  }
  for (const frame of frames) {
    if (frame.type === "resize") {
      yield* flush()
      yield frame
    } else if (frame.type === "output") {
      const bytes = bytesOf(frame)
      if (size + bytes.length > mostBytes || batch.length >= mostFrames) yield* flush()
      batch.push(bytes)
      size += bytes.length
    }
  }
  yield* flush()
}
