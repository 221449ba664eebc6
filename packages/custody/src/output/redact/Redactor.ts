import { noBytes } from "../buffers.ts"
import { maskBytes, type Secrets } from "./Secrets.ts"
import { unstyled } from "./unstyled.ts"

/** How much of a possible secret may be shown rather than stall a prompt or an echo. */
const harmless = 3

/** Masks secrets in one stream of bytes. The result does not depend on how the stream is cut into chunks. */
export class Redactor {
  secrets: Secrets
  /** How many masks it has put out. */
  count = 0
  /** The end of the stream so far, from where a secret could begin. */
  private held: Buffer = noBytes
  /** How much of `held` is already dealt with: let through, or under a mask. */
  private done = 0
  /** Whether a mask was the last thing put out. Secrets that overlap share one. */
  private masking = false
  /** Where `held` and a chunk are joined. A new buffer for each chunk of a flood would pile up as garbage. */
  private joined: Buffer = noBytes

  constructor(secrets: Secrets) {
    this.secrets = secrets
  }

  /**
   * Gives what is now safe to show. The result is valid only until the next call, or until the caller changes the
   * chunk.
   */
  push(chunk: Buffer): Buffer {
    if (this.secrets.isEmpty) return chunk
    const bytes = this.held.length === 0 ? chunk : this.afterHeld(chunk)
    const unfinished = this.secrets.unfinishedFrom(bytes)
    const safe = this.advance(bytes, unfinished)
    this.held = Buffer.from(bytes.subarray(unfinished))
    this.done -= unfinished
    return safe
  }

  /** Scans a chunk that is never shown, since a secret in the next one may begin in it. */
  passOver(chunk: Buffer): void {
    this.push(chunk)
    this.done = Math.max(this.done, this.held.length)
    this.masking = false
  }

  get canLetThrough(): boolean {
    return this.done < this.held.length && this.holdsLittle
  }

  /** Releases the held bytes if they are few. If they turn out to begin a secret, its rest is still masked. */
  letThrough(): Buffer {
    return this.canLetThrough ? this.advance(this.held, this.held.length) : noBytes
  }

  /**
   * Returns the held bytes. If the writer was cut off after more than a harmless start of a secret, they are masked.
   */
  end(cutOff: boolean): Buffer {
    this.joined = noBytes
    if (!cutOff || this.holdsLittle || this.done === this.held.length) {
      return this.advance(this.held, this.held.length)
    }
    const continuesMask = this.masking && this.done > 0
    this.done = this.held.length
    if (continuesMask) return noBytes
    this.count++
    return maskBytes
  }

  private afterHeld(chunk: Buffer): Buffer {
    const length = this.held.length + chunk.length
    if (length > this.joined.length) this.joined = Buffer.allocUnsafe(2 * length)
    chunk.copy(this.joined, this.held.copy(this.joined))
    return this.joined.subarray(0, length)
  }

  private get holdsLittle(): boolean {
    return (unstyled(this.held)?.bytes ?? this.held).length <= harmless
  }

  private advance(bytes: Buffer, until: number): Buffer {
    const parts: Array<Buffer> = []
    const show = (end: number): void => {
      if (end <= this.done) return
      parts.push(bytes.subarray(this.done, end))
      this.done = end
      this.masking = false
    }
    for (const [start, end] of this.secrets.find(bytes)) {
      if (start >= until && start >= this.done) break
      if (end <= this.done) continue
      show(start)
      if (!this.masking || start === this.done) {
        parts.push(maskBytes)
        this.count++
      }
      this.done = end
      this.masking = true
    }
    show(until)
    return parts.length > 1 ? Buffer.concat(parts) : (parts[0] ?? noBytes)
  }
}

/** Masks a whole stream. It works in parts, since finding secrets takes many times the memory of the bytes. */
export const maskAll = (bytes: Buffer, secrets: Secrets, cutOff: boolean): Buffer => {
  const redactor = new Redactor(secrets)
  const step = 64 * 1024
  const parts: Array<Buffer> = []
  for (let at = 0; at < bytes.length; at += step) parts.push(Buffer.from(redactor.push(bytes.subarray(at, at + step))))
  return Buffer.concat([...parts, redactor.end(cutOff)])
}
