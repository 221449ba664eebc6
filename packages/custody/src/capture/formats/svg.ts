// A terminal's screen as a picture. Its text stays text: it can be searched and copied, and is never read as markup.
import type { IBufferCell, IBufferLine, Terminal } from "@xterm/headless"

/** The usual monospace fonts are 0.602 of their size wide. */
const fontSize = 14.95
const cellWidth = 9
const cellHeight = 18
const baseline = 14
const margin = 12
const foreground = "#e5e5e5"
const background = "#16161a"
const fonts = "'DejaVu Sans Mono', Menlo, Consolas, 'Liberation Mono', monospace"

const named = ["#000000", "#e0504f", "#3fbf6f", "#d9b845", "#4f8fe8", "#c068d0", "#35b8cc", "#e5e5e5"]
const bright = ["#77777f", "#ff7370", "#62e092", "#f5dc6a", "#7fb2ff", "#e08fee", "#62dcee", "#ffffff"]

const hex = (rgb: number): string => `#${rgb.toString(16).padStart(6, "0")}`

/** xterm's 256 colours: sixteen with names, a cube of six levels, and a ramp of greys. */
const paletteColour = (index: number): string => {
  if (index < 16) return (index < 8 ? named : bright)[index % 8] ?? foreground
  if (index >= 232) return hex((8 + (index - 232) * 10) * 0x010101)
  const levels = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6)
  return hex(levels.reduce((rgb, level) => (rgb << 8) | (level === 0 ? 0 : 55 + level * 40), 0))
}

interface Style {
  readonly backColour: string
  /** The attributes of its `tspan`. */
  readonly attributes: string
}

const styleOf = (cell: IBufferCell): Style => {
  const [fg, bg] = [cell.getFgColor(), cell.getBgColor()]
  const colours = [
    cell.isFgRGB() ? hex(fg) : cell.isFgPalette() ? paletteColour(fg) : foreground,
    cell.isBgRGB() ? hex(bg) : cell.isBgPalette() ? paletteColour(bg) : background,
  ]
  const [fill, backColour = background] = cell.isInverse() ? colours.reverse() : colours
  const lines = [cell.isUnderline() && "underline", cell.isStrikethrough() && "line-through"].filter(Boolean)
  const attributes = [
    fill !== foreground && ` fill="${fill}"`,
    cell.isBold() && ' font-weight="bold"',
    cell.isItalic() && ' font-style="italic"',
    cell.isDim() && ' fill-opacity="0.6"',
    lines.length > 0 && ` text-decoration="${lines.join(" ")}"`,
  ]
  return { backColour, attributes: attributes.filter(Boolean).join("") }
}

/** Neighbouring cells that look alike. */
interface CellRun extends Style {
  readonly col: number
  /** Only ASCII is sure to be one cell wide in the viewer's font, so any other character is placed by itself. */
  readonly ascii: boolean
  width: number
  text: string
}

const runsOf = (line: IBufferLine | undefined, cols: number): ReadonlyArray<CellRun> => {
  const runs: Array<CellRun> = []
  for (let col = 0; col < cols; col++) {
    const cell = line?.getCell(col)
    if (cell === undefined || cell.getWidth() === 0) continue
    const text = (cell.isInvisible() ? "" : cell.getChars()) || " "
    const run = { ...styleOf(cell), col, text, width: cell.getWidth(), ascii: /^[ -~]$/.test(text) }
    const last = runs.at(-1)
    if (last?.ascii && run.ascii && last.attributes === run.attributes && last.backColour === run.backColour) {
      last.text += text
      last.width += run.width
    } else runs.push(run)
  }
  return runs
}

const entities: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" }

/** XML has no way to write the last three kinds of character. */
const escaped = (text: string): string =>
  text.toWellFormed().replace(/[&<>\x00-\x1f\ufffe\uffff]/g, (character) => entities[character] ?? "\ufffd")

const box = (row: number, col: number, width: number, paint: string): string =>
  `<rect x="${margin + col * cellWidth}" y="${margin + row * cellHeight}" width="${width * cellWidth}" ` +
  `height="${cellHeight}" ${paint}/>`

const backgroundsOf = (runs: ReadonlyArray<CellRun>, row: number): ReadonlyArray<string> =>
  runs
    .filter(({ backColour }) => backColour !== background)
    .map((run) => box(row, run.col, run.width, `fill="${run.backColour}"`))

const textOf = (runs: ReadonlyArray<CellRun>, row: number): ReadonlyArray<string> => {
  const shown = runs.slice(0, runs.findLastIndex(({ text }) => text.trim() !== "") + 1)
  const spans = shown.map(({ col, attributes, text }, index) => {
    const content = escaped(index === shown.length - 1 ? text.trimEnd() : text)
    return `<tspan x="${margin + col * cellWidth}"${attributes}>${content}</tspan>`
  })
  const y = margin + row * cellHeight + baseline
  return spans.length === 0 ? [] : [`<text y="${y}" xml:space="preserve">${spans.join("")}</text>`]
}

export const svgOf = ({ cols, rows, buffer: { active } }: Terminal): string => {
  const lines = Array.from({ length: rows }, (_, row) => runsOf(active.getLine(active.baseY + row), cols))
  const [width, height] = [cols * cellWidth + 2 * margin, rows * cellHeight + 2 * margin]
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">`,
    `<rect width="${width}" height="${height}" rx="6" fill="${background}"/>`,
    '<g shape-rendering="crispEdges">',
    ...lines.flatMap(backgroundsOf),
    "</g>",
    `<g font-family="${fonts}" font-size="${fontSize}" fill="${foreground}" style="white-space:pre">`,
    ...lines.flatMap(textOf),
    "</g>",
    "</svg>\n",
  ].join("\n")
}
