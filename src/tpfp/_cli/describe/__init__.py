"""What each command says about its result, in the parts that `render` defines."""
