target_sources(
  argand
  PRIVATE accumulation.cpp
          apply.cpp
          autocast.cpp
          autograd.cpp
          backward.cpp
          creation.cpp
          cuda_graph.cpp
          fields.cpp
          impl.cpp
          narrowing.cpp
          node.cpp
          observed_pass.cpp
          print.cpp
          random.cpp
          recomputation.cpp
          record_op.cpp
          record_stream.cpp
          shards.cpp
          slice.cpp
          step_trace.cpp
          tensor.cpp
          views.cpp
          write_log.cpp)
argand_install_headers(autocast.hpp autograd.hpp creation.hpp cuda_graph.hpp operand.hpp random.hpp record_stream.hpp
                       reduce_options.hpp tensor.hpp)
