// Draws the precomputed results that report/explorer.py embeds.
(() => {
  "use strict";

  const QUANTILE_COUNT = 5; // a cell's first lines are its 5, 25, 50, 75 and 95% quantiles
  // How many decades the axis extends past the interquartile range to include a mean.
  const MAX_DECADES_BELOW = 2, MAX_DECADES_ABOVE = 4;

  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const flattenIndex = (indices, axes) =>
    axes.reduce((flat, axis, i) => flat * axis.labels.length + indices[i], 0);

  function appendElement(parent, tag, attributes, text = "") {
    const element = document.createElementNS(parent.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return parent.appendChild(element);
  }

  // Clear `svg` and draw its axes. Ticks and points are fractions of the plot's width and height.
  function createPlot(svg, xAxis, yAxis) {
    const svgWidth = svg.clientWidth, svgHeight = svg.clientHeight;
    const em = parseFloat(getComputedStyle(svg).fontSize);
    const estimateWidth = (ticks) => 0.62 * em * Math.max(1, ...ticks.map(([, label]) => label.length));
    const left = estimateWidth(yAxis.ticks) + 2.3 * em, top = 0.6 * em;
    const width = Math.max(svgWidth - left - em, 1), height = Math.max(svgHeight - top - 3.2 * em, 1);
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${svgWidth} ${svgHeight}`);

    for (const [fraction, label] of yAxis.ticks) {
      const y = top + height * (1 - fraction);
      appendElement(svg, "path", { class: "grid", d: `M${left} ${y}h${width}` });
      appendElement(svg, "text", { x: left - 0.4 * em, y: y + 0.35 * em, "text-anchor": "end" }, label);
    }
    let previousLabelEnd = -Infinity;
    for (const [fraction, label] of xAxis.ticks) {
      const x = left + width * fraction, halfWidth = estimateWidth([[fraction, label]]) / 2;
      if (x - halfWidth < previousLabelEnd || x + halfWidth > svgWidth) continue;
      previousLabelEnd = x + halfWidth + 0.5 * em;
      appendElement(svg, "path", { class: "grid", d: `M${x} ${top}v${height}` });
      appendElement(svg, "text", { x, y: top + height + 1.3 * em }, label);
    }
    const truncate = (text, pixels) =>
      text.length * 0.55 * em > pixels ? `${text.slice(0, pixels / (0.55 * em) - 1)}…` : text;
    const xLabel = { class: "axis-label", x: left + width / 2, y: svgHeight - 0.4 * em };
    const yLabel = { class: "axis-label", transform: `translate(${em} ${top + height / 2}) rotate(-90)` };
    appendElement(svg, "text", xLabel, truncate(xAxis.name, width));
    appendElement(svg, "text", yLabel, truncate(yAxis.name, height));

    const clipArea = appendElement(svg, "svg", { x: left, y: top, width, height });
    const toPixels = ([x, y]) => `${(width * x).toFixed(1)} ${(height * (1 - y)).toFixed(1)}`;
    const isDefined = ([, y]) => Number.isFinite(y);
    const appendPath = (className, d) => appendElement(clipArea, "path", { class: className, d });
    return {
      drawLine: (className, points) => appendPath(className, points.map((point, i) =>
        isDefined(point) ? (i && isDefined(points[i - 1]) ? "L" : "M") + toPixels(point) : "").join("")),
      drawArea(className, lower, upper) {
        const outline = [...lower, ...[...upper].reverse()].filter(isDefined);
        if (outline.length) appendPath(className, `M${outline.map(toPixels).join("L")}Z`);
      },
      // With round caps, the default shape, a stroke of zero length, is a dot.
      drawMarkers: (className, points, shape = "h0") =>
        appendPath(className, points.filter(isDefined).map((point) => `M${toPixels(point)}${shape}`).join("")),
      // The text goes on the side of the point that faces the plot's centre.
      drawLabel: (className, [x, y], text) => appendElement(clipArea, "text", {
        class: className,
        x: width * x + (x > 0.5 ? -1 : 1) * em,
        y: height * (1 - y) + (y > 0.5 ? 0.9 : -0.3) * em,
        style: `text-anchor:${x > 0.5 ? "end" : "start"}`,
      }, text),
    };
  }

  // `lines` holds the encoded curves of the current cell, or null for a model that is off the grid.
  function drawCurves(svg, { alphabet, codesPerChart }, curves, lines, sizeIndex) {
    const decode = (text) => text.match(/../g).map(([high, low]) => {
      const code = alphabet.indexOf(high) * alphabet.length + alphabet.indexOf(low);
      return code > 3 * codesPerChart ? NaN : code / codesPerChart - 1;
    });
    const decodeLine = (text) => decode(text).map((y, i) => [i / (curves.pointCount - 1), y]);

    const plot = createPlot(svg, curves.x, curves.y);
    for (const [start, end] of [[0, curves.dataRange[0]], [curves.dataRange[1], 1]]) {
      plot.drawArea("extrapolation", [[start, 0], [end, 0]], [[start, 1], [end, 1]]);
    }
    const xs = decode(curves.trainX[sizeIndex]), ys = decode(curves.trainY[sizeIndex]);
    plot.drawMarkers(xs.length > 100 ? "points dense" : "points", xs.map((x, i) => [x, ys[i]]));
    if (lines) {
      const fits = lines.match(new RegExp(`.{${2 * curves.pointCount}}`, "g")).map(decodeLine);
      plot.drawArea("band", fits[0], fits[4]);
      plot.drawArea("band", fits[1], fits[3]);
      for (const fit of fits.slice(QUANTILE_COUNT + 1)) plot.drawLine("other-fit", fit);
      plot.drawLine("first-fit", fits[QUANTILE_COUNT]);
    }
    for (const name of ["truth", "selected"]) if (curves[name]) plot.drawLine(name, decodeLine(curves[name]));
  }

  // Round values between the base-10 logarithms `low` and `high`, as [fraction, label] pairs.
  function computeLogTicks(low, high) {
    const values = [];
    if (high - low < 1) {
      const minStep = (10 ** high - 10 ** low) / 6, unit = 10 ** Math.floor(Math.log10(minStep));
      const step = unit * [1, 2, 5, 10].find((mantissa) => mantissa * unit >= minStep);
      for (let i = 0; i < 8; i++) values.push((Math.ceil(10 ** low / step) + i) * step);
    } else {
      const stride = Math.ceil((high - low) / 6), mantissas = high - low < 2.5 ? [1, 2, 5] : [1];
      for (let exponent = Math.floor(low / stride) * stride; exponent <= high; exponent += stride) {
        values.push(...mantissas.map((mantissa) => mantissa * 10 ** exponent));
      }
    }
    return values.map((value) => Number(value.toPrecision(6))).map((value) => [
      (Math.log10(value) - low) / (high - low),
      value >= 1e-3 && value < 1e5 ? `${value}` : value.toExponential().replace("+", ""),
    ]).filter(([fraction]) => fraction >= 0 && fraction <= 1);
  }

  // `cells` are the indices into `errors` along `axis`, and `references` has one MSE for each of them
  // by class name. The cell at `currentIndex` is marked, unless that is null.
  function drawErrors(svg, errors, references, axis, cells, currentIndex) {
    const toLog = (value) => Math.log10(parseFloat(`${value}`.replace("overflow", "Infinity")));
    const [train, test, lower, upper] = ["train_mse_mean", "test_mse_mean", "test_mse_q25", "test_mse_q75"]
      .map((column) => cells.map((cell) => toLog(errors[column][cell])));
    const levels = Object.entries(references).map(([name, values]) => [name, values.map((value) => toLog(value || NaN))]);
    const required = [...lower, ...upper, ...levels.flatMap(([, values]) => values)].filter(Number.isFinite);
    const [minimum, maximum] = required.length ? [Math.min(...required), Math.max(...required)] : [0, 0];
    const included = [minimum, maximum, ...train, ...test].filter((value) =>
      value >= minimum - MAX_DECADES_BELOW && value <= maximum + MAX_DECADES_ABOVE);
    const padding = 0.1 * (Math.max(...included) - Math.min(...included)) + 0.02;
    const low = Math.min(...included) - padding, high = Math.max(...included) + padding;

    const getX = (i) => (i + 0.5) / cells.length;
    // An off-scale value stays outside the plot, so that its line leaves through the edge.
    const toPoints = (values) => values.map((value, i) => [getX(i), clamp((value - low) / (high - low), -50, 50)]);
    const plot = createPlot(
      svg,
      { name: axis.name, ticks: axis.labels.map((label, i) => [getX(i), label]) },
      { name: "mean MSE (log)", ticks: computeLogTicks(low, high) },
    );
    if (currentIndex !== null) plot.drawLine("cursor", [[getX(currentIndex), 0], [getX(currentIndex), 1]]);
    for (const [name, values] of levels) {
      const points = toPoints(values);
      plot.drawLine(name, [[0, points[0][1]], ...points, [1, points.at(-1)[1]]]);
    }
    plot.drawArea("quartiles", toPoints(lower), toPoints(upper));
    for (const [split, values] of Object.entries({ train, test })) {
      const points = toPoints(values);
      plot.drawLine(split, points);
      points.forEach(([x, y], i) => {
        const isCurrent = i === currentIndex;
        if (!(y < 0 || y > 1)) {
          if (isCurrent) plot.drawMarkers(`${split} current`, [[x, y]]);
          return;
        }
        const tip = [x, clamp(y, 0, 1)], size = isCurrent ? 9 : 5;
        plot.drawMarkers(`${split} off-scale`, [tip], `l${size} ${1.8 * size * Math.sign(y)}h${-2 * size}z`);
        if (isCurrent) plot.drawLabel(`${split} off-scale`, tip, errors[`${split}_mse_mean`][cells[i]]);
      });
    }
  }

  function initializeExplorer(root) {
    const select = (selector) => root.querySelector(selector);
    const data = JSON.parse(select("script").textContent), { contextAxes, offGridModel } = data;
    const [methodMenu, axisMenu, resetButton, fullscreenButton] =
      ["method", "over", "reset", "fullscreen"].map((name) => select(`:is(select, button)[name=${name}]`));
    const sliderBox = select(".sliders"), sizeCount = contextAxes.at(-1).labels.length;
    const initialContext = contextAxes.map((axis) => axis.labels.length - 1);
    // `axes` and `sliders` hold the context axes (the factors, then N), followed by the method's.
    let method, axes, sliders, activeSlider, showsOffGridModel;

    const getIndices = () => sliders.map((slider) => slider.valueAsNumber);
    const getContext = () => getIndices().slice(0, contextAxes.length);

    function drawExplorer() {
      const indices = getIndices(), cell = flattenIndex(indices, axes);
      sliderBox.classList.toggle("inactive", showsOffGridModel);
      sliders.forEach((slider, i) => {
        const label = showsOffGridModel ? "–" : axes[i].labels[indices[i]];
        slider.setAttribute("aria-valuetext", label);
        slider.parentNode.querySelector("b").textContent = label;
      });
      for (const split of ["train", "test"]) {
        select(`.readout .${split} b`).textContent =
          showsOffGridModel ? offGridModel[split] : method.errors[`${split}_mse_mean`][cell];
      }
      select(".note").textContent = showsOffGridModel ? offGridModel.note : method.notes[cell];
      if (data.curves.length) {
        const context = flattenIndex(indices, contextAxes), curves = data.curves[Math.floor(context / sizeCount)];
        const lines = showsOffGridModel ? null : method.lines[cell];
        drawCurves(select("svg.curves"), data.encoding, curves, lines, context % sizeCount);
      }
      const axisIndex = Number(axisMenu.value), axis = axes[axisIndex];
      const slice = axis.labels.map((_, i) => indices.with(axisIndex, i));
      const references = {
        truth: slice.map((entry) => data.noiseVariances[flattenIndex(entry, contextAxes)]),
        selected: slice.map(() => offGridModel?.test),
      };
      const cells = slice.map((entry) => flattenIndex(entry, axes));
      const currentIndex = showsOffGridModel ? null : indices[axisIndex];
      drawErrors(select("svg.errors"), method.errors, references, axis, cells, currentIndex);
    }

    function createSlider({ name, labels }) {
      const label = select("template").content.firstElementChild.cloneNode(true);
      label.querySelector("span").prepend(`${name} `);
      return Object.assign(label.querySelector("input"), { name, max: labels.length - 1, disabled: labels.length < 2 });
    }

    // Move the sliders to the reference cell of a method in `context`.
    function selectMethod(methodIndex, context) {
      if (method !== data.methods[methodIndex]) {
        method = data.methods[methodIndex];
        methodMenu.value = methodIndex;
        axes = [...contextAxes, ...method.axes];
        sliders = axes.map(createSlider);
        const displayOrder = [...axes.keys()].map((i) => (i + contextAxes.length) % axes.length);
        const swept = displayOrder.filter((i) => !sliders[i].disabled);
        sliderBox.replaceChildren(...displayOrder.map((i) => sliders[i].parentNode));
        axisMenu.replaceChildren(...(swept.length ? swept : [0]).map((i) => new Option(axes[i].name, i)));
        activeSlider = sliders[axisMenu.value];
      }
      const indices = [...context, ...method.referenceCells[flattenIndex(context, contextAxes)]];
      sliders.forEach((slider, i) => { slider.value = indices[i]; });
    }

    function resetExplorer(context) {
      showsOffGridModel = Boolean(offGridModel);
      selectMethod(data.bestMethods[flattenIndex(context, contextAxes)], context);
      drawExplorer();
    }

    root.addEventListener("input", ({ target }) => {
      if (target === methodMenu) selectMethod(Number(methodMenu.value), getContext());
      if (target.type === "range") activeSlider = target;
      showsOffGridModel &&= target === axisMenu;
      drawExplorer();
    });
    // The arrow keys move the most recently used slider, wherever in the explorer the focus is.
    root.addEventListener("keydown", (event) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      if (!step || event.altKey || event.target.matches("input, select")) return;
      event.preventDefault();
      activeSlider.valueAsNumber += step;
      activeSlider.dispatchEvent(new Event("input", { bubbles: true }));
    });
    // Each context has a recommended model, whereas the selected model is fitted to all rows.
    resetButton.addEventListener("click", () => {
      if (data.hasSelectedModel) axisMenu.selectedIndex = 0;
      resetExplorer(data.hasSelectedModel ? initialContext : getContext());
    });
    fullscreenButton.hidden = !document.fullscreenEnabled;
    fullscreenButton.addEventListener("click", () => {
      if (document.fullscreenElement) return document.exitFullscreen();
      root.parentNode.style.height = `${root.offsetHeight}px`;
      return root.requestFullscreen();
    });
    root.addEventListener("fullscreenchange", () => {
      fullscreenButton.textContent = document.fullscreenElement ? "Leave full screen" : "Full screen";
      activeSlider.focus({ preventScroll: true });
      if (document.fullscreenElement) return;
      root.parentNode.style.height = "";
      requestAnimationFrame(() => root.scrollIntoView({ block: "start" }));
    });
    resetExplorer(initialContext);
    new ResizeObserver(drawExplorer).observe(select("svg.errors"));
  }

  document.querySelectorAll(".explorer").forEach(initializeExplorer);
})();
