# Spins in one sort of frame after another. For each it prints what a profile should have above `spin`, from the leaf
# up: the names as they are given here, and the files and lines as Ruby's own backtrace has them.
require_relative "until_read"
$stdout.sync = true

def spin(*names)
  places = caller_locations
  # Before 3.4, a method is listed again after a rescue clause that it is in.
  places = places.reject.with_index { |_, at| at > 0 && places[at - 1].label.start_with?("rescue in", "ensure in") }
  lines = places.map { |place| "#{place.absolute_path || place.path}:#{place.lineno}" }.grep_v(/^<internal:|:0$/)
  $stdout.write([names.join("|"), lines.join("|")].join("\t") + "\n")
  stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.015
  while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
    count = 0
    count += 1 while count < 5000
  end
  0
end

module Shop
  module Priced
    def price = spin("Shop::Priced#price", "Shop::Cart#price", "<main>")
  end

  class Cart
    include Priced
    30.times { |number| instance_variable_set("@setting#{number}", "not its name") }
    spin("<class:Cart>", "<module:Shop>", "<main>")

    def price = super
    def self.open = new.fill
    def fill = Cart.count
    def self.count = Cart.total
    def self.total = spin("Shop::Cart.total", "Shop::Cart.count", "Shop::Cart#fill", "Shop::Cart.open", "<main>")
    def <=>(_other) = spin("Shop::Cart#<=>", "Comparable#<", "<main>")
    def größe_of_a_name_that_is_too_long_to_be_embedded = spin("Shop::Cart##{__method__}", "<main>")
    def method_missing(*) = spin("Shop::Cart#method_missing", "<main>")
    def original = spin("Shop::Cart#original", "<main>")
    alias other original
    define_method(:defined) { spin("block in <class:Cart>", "<main>") }

    def blocks
      [1].each do
        1.upto(1) do
          spin("block (2 levels) in Shop::Cart#blocks", "Integer#upto", "block in Shop::Cart#blocks", "Array#each",
               "Shop::Cart#blocks", "<main>")
        end
      end
    end

    def matches
      "text" =~ /e/
      spin("Shop::Cart#matches", "<main>")
    end

    def later = -> { spin("block in Shop::Cart#later", "<main>") }

    def rescues
      raise "first"
    rescue RuntimeError
      begin
        raise "second"
      ensure
        spin("Shop::Cart#rescues", "<main>")
      end
    end

    def evaluates
      name = RUBY_VERSION < "3.4" ? "Shop::Cart#evaluates" : "<compiled>"
      eval("\nspin(name, 'Kernel#eval', 'Shop::Cart#evaluates', '<main>')", nil, "/made", 7)
    end
  end

  def self.close = spin("Shop.close", "<main>")
end

def descend(depth)
  depth > 1 ? descend(depth - 1) : spin(*["Object#descend"] * 900, "<main>")
end

cart = Shop::Cart.new
cart.price
Shop::Cart.open
Shop.close
cart < 1
cart.größe_of_a_name_that_is_too_long_to_be_embedded
cart.absent
cart.other
cart.defined
cart.blocks
cart.matches
cart.later.call
cart.rescues rescue nil
cart.evaluates
def cart.alone = spin("alone", "<main>")
cart.alone
Class.new { def nameless = spin("nameless", "<main>") }.new.nameless
descend(900)
load File.join(__dir__, "loaded.rb")

# Its line table has several blocks.
eval("def long(n)\n#{"n += 1\n" * 400}spin('Object#long', '<main>')\n#{"n += 1\n" * 50}end", nil, "/long", 1)
long(0)

# The code of each is freed, and its memory used for the next.
3.times do |number|
  eval("def made#{number} = spin('Object#made#{number}', 'block in <main>', 'Integer#times', '<main>')",
       nil, "/made", number + 1)
  send("made#{number}")
  Object.remove_method("made#{number}")
  GC.start
end

GC.compact
cart.price
(1..1).each_with_index { spin("block in <main>", "Range#each", "Enumerable#each_with_index", "<main>") }
Thread.new { spin("block in <main>") }.join
Fiber.new { spin("block in <main>") }.resume
Enumerator.new { spin("block in <main>", "Enumerator::Generator#each", "Enumerator#each") }.next rescue nil
Process.wait(fork { spin("block in <main>", "Kernel#fork", "<main>") })
Warning[:experimental] = false
Ractor.new { spin("block in <main>") }.then { |ractor| ractor.respond_to?(:join) ? ractor.join : ractor.take }
