#include "answers.h"

#include <iostream>

bool report(const char *question, Answer answer, unsigned known)
{
    bool right = answer.value == known;
    std::cout << question << ": " << answer.value << " on " << answer.device << (right ? " (right)\n" : " (WRONG)\n");
    return right;
}
