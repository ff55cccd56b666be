"""Verilog models of the cells for which Yosys has no usable one. Only the modes in use."""


def _pins(name: str, count: int) -> str:
    return ", ".join(f"{name}{bit}" for bit in reversed(range(count)))


def _pll(name: str, source: str, output: str) -> str:
    """The harness supplies the finished clock, so this only passes it on, and locks late."""
    return f"""
module {name}(input {source}, output {output}, output LOCK);
  reg [6:0] age = 0;
  assign {output} = {source};
  assign LOCK = age[6];
  always @(posedge {source}) age <= age + !LOCK;
endmodule
"""


ICE40 = f"""{_pll("SB_PLL40_PAD", "PACKAGEPIN", "PLLOUTGLOBAL")}
// Yosys's model tests its pins for high impedance, which Verilator cannot do.
module SB_IO #(parameter [5:0] PIN_TYPE = 0) (
  inout PACKAGE_PIN, input OUTPUT_ENABLE, D_OUT_0, output D_IN_0
);
  if (PIN_TYPE == 6'b000001) assign D_IN_0 = PACKAGE_PIN;
  else if (PIN_TYPE[5:2] == 4'b1010) assign PACKAGE_PIN = OUTPUT_ENABLE ? D_OUT_0 : 1'bz;
  else initial $fatal(1, "SB_IO: this mode has no model");
endmodule
"""

ECP5 = f"""{_pll("EHXPLLL", "CLKI", "CLKOS")}
// Yosys's model tests a pin for high impedance, which Verilator cannot do.
module TRELLIS_IO #(parameter DIR = "INPUT") (inout B, input I, T, output O);
  if (DIR == "INPUT") assign O = B;
  else if (DIR == "OUTPUT") assign B = T ? 1'bz : I;
  else initial $fatal(1, "TRELLIS_IO: this mode has no model");
endmodule

module USRMCLK(input USRMCLKI, USRMCLKTS);
  assign board.flash_sck = USRMCLKI && !USRMCLKTS;
endmodule

module MULT18X18D(input {_pins("A", 18)}, {_pins("B", 18)}, SIGNEDA, SIGNEDB,
                  output {_pins("P", 36)});
  wire signed [18:0] a = {{SIGNEDA & A17, {_pins("A", 18)}}};
  wire signed [18:0] b = {{SIGNEDB & B17, {_pins("B", 18)}}};
  wire signed [35:0] product = a * b;
  assign {{{_pins("P", 36)}}} = product;
endmodule

// Port A writes and port B reads. A read of the word being written gives rubbish.
module DP16KD #(parameter DATA_WIDTH_A = 18, DATA_WIDTH_B = 18) (
  input {_pins("DIA", 18)}, {_pins("DIB", 18)}, {_pins("ADA", 14)}, {_pins("ADB", 14)},
  input CLKA, CEA, WEA, CLKB, CEB, WEB, RSTB,
  output {_pins("DOA", 18)}, {_pins("DOB", 18)}
);
  localparam WIDTH = DATA_WIDTH_A, SHIFT = $clog2(WIDTH + 1) - 1;
  reg [35:0] words [0:(16384 >> SHIFT) - 1];
  reg [35:0] out;
  wire [13:0] a = {{{_pins("ADA", 14)}}}, b = {{{_pins("ADB", 14)}}};
  wire [35:0] in = {{{_pins("DIB", 18)}, {_pins("DIA", 18)}}};
  wire [3:0] bytes = !(CEA && WEA) ? 0 : WIDTH == 36 ? a[3:0] : WIDTH == 18 ? a[1:0] : 1;
  wire [35:0] mask = {{{{9{{bytes[3]}}}}, {{9{{bytes[2]}}}}, {{9{{bytes[1]}}}}, {{9{{bytes[0]}}}}}};
  always @(posedge CLKA) if (bytes) words[a >> SHIFT] <= words[a >> SHIFT] & ~mask | in & mask;
  always @(posedge CLKB) begin
    if (CEB) out <= words[b >> SHIFT] ^ (a >> SHIFT == b >> SHIFT ? mask : 0);
    if (DATA_WIDTH_B != WIDTH || CEB && WEB || RSTB) $fatal(1, "DP16KD: this mode has no model");
  end
  assign {{{_pins("DOB", 18)}, {_pins("DOA", 18)}}} = WIDTH == 36 ? out : {{out[17:0], 18'b0}};
endmodule
"""
