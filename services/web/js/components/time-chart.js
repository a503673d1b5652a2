/** Stacked columns on a time axis, drawn by uPlot, with a tooltip for pointer and arrow keys. */

import { h, setChildren } from "../dom.js";
import { formatInterval, formatNumber } from "../format.js";

const ARROW_STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const INTEGER_TICKS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7].flatMap((unit) => [
  unit,
  2 * unit,
  5 * unit,
]);
const darkMode = matchMedia("(prefers-color-scheme: dark)");

class TimeChart extends HTMLElement {
  #plot;
  #controller;
  #tooltip = h("div.tooltip", { role: "status", hidden: true });
  #resizeObserver = new ResizeObserver(() => this.#resizePlot());

  connectedCallback() {
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    this.#resizeObserver.observe(this);
    darkMode.addEventListener("change", () => this.#plot?.redraw(), { signal });
    this.addEventListener("keydown", (event) => this.#moveCursor(event), { signal });
    this.addEventListener("blur", () => this.#plot?.setCursor({ left: -1, top: -1 }), { signal });
  }

  disconnectedCallback() {
    this.#controller.abort();
    this.#resizeObserver.disconnect();
    this.#plot?.destroy();
    this.#plot = null;
  }

  #resizePlot() {
    const size = { width: this.clientWidth, height: this.clientHeight };
    if (this.#plot) this.#plot.setSize(size);
    else if (size.width) this.#createPlot(size);
  }

  #createPlot(size) {
    const { edges, series, formatValue, hasAxes } = this.options;
    const getColor = (name) => () => getComputedStyle(this).getPropertyValue(`--${name}`);
    const centers = edges.slice(1).map((end, index) => (edges[index] + end) / 2);
    // Each series is drawn as its cumulative total, and the later ones cover its lower part.
    const totals = series.map((_, first) =>
      centers.map(
        (_, index) =>
          series.slice(first).reduce((sum, { values }) => sum + values[index], 0) || null,
      ),
    );
    const line = { stroke: getColor("line"), width: 1 };
    const axis = {
      show: hasAxes,
      stroke: getColor("muted"),
      font: "11px system-ui",
      ticks: { ...line, size: 4 },
    };
    const paths = uPlot.paths.bars({ size: [0.86, Infinity] });
    const options = {
      ...size,
      ms: 1,
      tzDate: (time) => uPlot.tzDate(new Date(time), "Etc/UTC"),
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      scales: {
        x: { range: [edges[0], edges.at(-1)] },
        y: { range: (_, minimum, maximum) => [0, maximum || 1] },
      },
      axes: [
        { ...axis, size: 38, grid: { show: false } },
        {
          ...axis,
          size: 46,
          space: 18,
          grid: line,
          values: (_, ticks) => ticks.map(formatValue),
          ...(formatValue === formatNumber && { incrs: INTEGER_TICKS }),
        },
      ],
      series: [
        {},
        ...series.map(({ color }) => ({
          paths,
          fill: getColor(color),
          width: 0,
          points: { show: false },
        })),
      ],
      hooks: {
        setCursor: [({ cursor }) => this.#showTooltip(cursor.left < 0 ? null : cursor.idx)],
      },
    };
    this.#plot = new uPlot(options, [centers, ...totals], this);
    this.append(this.#tooltip);
  }

  #showTooltip(index) {
    const { edges, series, formatValue } = this.options;
    this.#tooltip.hidden = index === null || index === undefined;
    if (this.#tooltip.hidden) return;
    const renderValue = ({ label, values }) =>
      h(
        "div",
        `${label}: `,
        h("b", values[index] === null ? "no data" : formatValue(values[index])),
      );
    setChildren(
      this.#tooltip,
      formatInterval(edges[index], edges[index + 1]),
      series.map(renderValue),
    );
    this.#tooltip.classList.toggle("right", index < (edges.length - 1) / 2);
  }

  #moveCursor(event) {
    if (!(event.key in ARROW_STEPS)) return;
    event.preventDefault();
    const [centers] = this.#plot.data;
    const index = Math.max(0, (this.#plot.cursor.idx ?? -1) + ARROW_STEPS[event.key]);
    const left = this.#plot.valToPos(centers[Math.min(index, centers.length - 1)], "x");
    this.#plot.setCursor({ left, top: 1 });
  }
}

customElements.define("time-chart", TimeChart);

/**
 * `edges` has the start of each period and the end of the last, in epoch milliseconds.
 * `series` holds `{ label, color, values }`, topmost first; a null value means no data.
 */
export function renderTimeChart({
  label,
  edges,
  series,
  formatValue = formatNumber,
  hasAxes = true,
}) {
  const attributes = { role: "group", "aria-label": label, "data-key": `chart ${label}` };
  const chart = h("time-chart", {
    ...attributes,
    class: !hasAxes && "compact",
    tabindex: hasAxes && 0,
  });
  chart.options = { edges, series, formatValue, hasAxes };
  return chart;
}
