"""The bare core, started from a ROM."""

import subprocess
from pathlib import Path

import numpy as np

import xcsfpga
from xcsfpga_sim.simulator import UNOPTIMISED, compiled

BENCH = """
module bench;
  reg clk = 0, rst = 1;
  reg [3:0] asked = 0, answered = 0;
  integer cycle = 0;
  wire ready, valid;
  wire [17:0] forecast;
  xcsfpga_trained core(.clk(clk), .rst(rst), .busy(), .samples__valid(!rst && !asked[3]),
    .samples__ready(ready), .samples__payload({3'b001, 1'b0, asked[2:0]}),
    .forecasts__valid(valid), .forecasts__ready(1'b1), .forecasts__payload(forecast));
  initial forever #1 clk = ~clk;
  always @(posedge clk) begin
    cycle <= cycle + 1;
    rst <= cycle < 8;
    if (!rst && ready) asked <= asked + 1;
    if (!rst && valid && forecast[15]) begin
      $display("%0d", forecast[16]);
      answered <= answered + 1;
    end
    if (answered[3] || cycle > 9999) $finish;
  end
endmodule
"""


def test_it_predicts_as_the_model_with_no_host(run):
    X = np.arange(8)[:, None] >> np.arange(3) & 1
    y, cuts = X[:, 0] ^ X[:, 2], {column: [0.5] for column in range(3)}
    model = xcsfpga.XCSClassifier(cuts=cuts, learning="reinforcement", population_size=64)
    model.set_params(rehearsals=0, n_steps=3000, random_state=0).fit(X, y).save("m.json")
    run("verilog", "icebreaker", "--inputs", 3, "--rules", 64, "--model", "m.json", "-o", "c.v")
    text = Path("c.v").read_text()

    def write(folder):
        (folder / "bench.v").write_text(text + BENCH)
        return ["--main", "--timing", "--top-module", "bench", "bench.v"]

    program = compiled("bench", write, [Path(__file__)], text, make=UNOPTIMISED)
    printed = subprocess.check_output([program], text=True).split()[:8]
    assert list(map(int, printed)) == model.predict(X).tolist() == y.tolist()
