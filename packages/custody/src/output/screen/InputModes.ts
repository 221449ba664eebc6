// How the program has asked for its keys and the mouse to be sent. The emulator itself follows only some of that.
import type { Terminal } from "@xterm/headless"
import type { KeyModes } from "../../model/keys.ts"
import { cellPixels, type MouseEncoding, mouseEncodings, type MouseModes } from "../../model/mouse.ts"

const deepestStack = 16
/** All that the kitty keyboard protocol defines. */
const knownFlags = 0b11111

export class InputModes implements KeyModes, MouseModes {
  modifyOtherKeys = 0
  mouseEncoding: MouseEncoding | undefined
  /** Each screen has its own stack of kitty flags. The last entry is in force, and the first cannot be popped. */
  kittyStacks = { normal: [0], alternate: [0] }
  private readonly terminal: Terminal

  constructor(terminal: Terminal, answer: (reply: string) => void) {
    this.terminal = terminal
    const on = (prefix: string, final: string, handle: (...params: Array<number>) => unknown): void =>
      void terminal.parser.registerCsiHandler({ prefix, final }, (params) => {
        handle(...params.map((param) => Number(param)).filter(Number.isFinite))
        return false
      })

    on(">", "m", (resource, level = 0) => {
      if (resource === 4) this.modifyOtherKeys = Math.min(level, 2)
      if (resource === 0 && level === 0) this.modifyOtherKeys = 0
    })
    on(">", "n", (resource) => resource === 4 && (this.modifyOtherKeys = 0))
    on("?", "m", (resource) => resource === 4 && answer(`\x1b[>4;${this.modifyOtherKeys}m`))

    on("?", "u", () => answer(`\x1b[?${this.kittyFlags}u`))
    on(">", "u", (flags = 0) => this.stack.push(flags & knownFlags) > deepestStack && this.stack.shift())
    on("<", "u", (count) => {
      this.stack.splice(-(count || 1))
      if (this.stack.length === 0) this.stack.push(0)
    })
    on("=", "u", (flags = 0, how = 1) => {
      const before = this.stack.pop() ?? 0
      this.stack.push((how === 2 ? before | flags : how === 3 ? before & ~flags : flags) & knownFlags)
    })

    on("?", "h", (...modes) => {
      for (const mode of modes) this.mouseEncoding = mouseEncodings.find((one) => one === mode) ?? this.mouseEncoding
    })
    on("?", "l", (...modes) => modes.includes(this.mouseEncoding ?? NaN) && (this.mouseEncoding = undefined))
    // A program that takes the mouse's place in pixels needs the size of the screen or of a cell.
    on("", "t", (request) => {
      const { width, height } = cellPixels
      if (request === 14) answer(`\x1b[4;${terminal.rows * height};${terminal.cols * width}t`)
      if (request === 16) answer(`\x1b[6;${height};${width}t`)
    })

    // When a full-screen program leaves the alternate screen, its flags are reset.
    terminal.buffer.onBufferChange(({ type }) => type === "normal" && (this.kittyStacks.alternate = [0]))
    terminal.parser.registerEscHandler({ final: "c" }, () => {
      this.modifyOtherKeys = 0
      this.mouseEncoding = undefined
      this.kittyStacks = { normal: [0], alternate: [0] }
      return false
    })
  }

  get applicationCursor(): boolean {
    return this.terminal.modes.applicationCursorKeysMode
  }

  get kittyFlags(): number {
    return this.stack.at(-1) ?? 0
  }

  get mouseTracking(): MouseModes["mouseTracking"] {
    return this.terminal.modes.mouseTrackingMode
  }

  private get stack(): Array<number> {
    return this.kittyStacks[this.terminal.buffer.active.type]
  }
}
