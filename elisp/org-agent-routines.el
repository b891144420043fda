;;; org-agent-routines.el --- Keep the agent's appointments -*- lexical-binding: t -*-

;;; Commentary:

;; The kernel sends an outlook: the routines, and when the next is due.  The
;; timer here only compares that with the clock on the wall.  It does so at
;; short intervals, as a long wait would not count the time spent asleep.

;;; Code:

(require 'map)
(require 'org)
(require 'org-agent-authorship)
(require 'org-agent-core)
(require 'org-agent-feed)
(require 'org-agent-link)
(require 'org-agent-notice)
(require 'org-agent-position)
(require 'org-agent-report)
(require 'org-agent-ui)

(defcustom org-agent-routines-pause 5
  "For how many seconds you must have stopped typing before a routine starts."
  :type 'number
  :group 'org-agent)

(defconst org-agent-routines--beat 20
  "The longest time in seconds between two looks at the clock.")

(defconst org-agent-routines--patience 4000
  "How many seconds a run may take.  The kernel gives up sooner.")

(defconst org-agent-routines--lighter '(:eval (org-agent-routines--lighter))
  "The element of `mode-line-misc-info' for a routine that needs the user.")

(defvar org-agent-routines-outlook nil
  "What the kernel last said of the routines, as a plist.")

(defvar org-agent-routines-outlook-hook nil
  "Run after `org-agent-routines-outlook' has changed.")

(defvar org-agent-routines--timer nil "The timer of the next look at the clock.")
(defvar org-agent-routines--offer nil "The idle timer that offers the shipped routines.")
(defvar org-agent-routines--running nil "Non-nil while the kernel is running a routine.")
(defvar org-agent-routines--typed 0 "When the user last gave a command.")
(defvar org-agent-routines--woke nil "When the machine last woke or started, if that is known.")
(defvar org-agent-routines--rested 0 "When a tick last found nothing that it could do.")

;;;; The outlook

(defun org-agent-routines-troubled ()
  "Return the routines that are due and need the user."
  (seq-filter (lambda (routine) (member (plist-get routine :state) '("asks" "broken" "failed")))
              (plist-get org-agent-routines-outlook :routines)))

(defun org-agent-routines--title (routine)
  "Return the title of ROUTINE."
  (org-link-display-format (plist-get (plist-get routine :position) :title)))

(defun org-agent-routines-trouble (routine)
  "Return a sentence on why ROUTINE has not run."
  (if (equal (plist-get routine :state) "asks")
      (format "“%s” waits for your approval: %s" (org-agent-routines--title routine)
              (substitute-command-keys "\\[org-agent-approve-routines]"))
    (format "“%s” did not run: %s" (org-agent-routines--title routine) (plist-get routine :why))))

(defun org-agent-routines--complaints ()
  "Return what the user must be told of the outlook.
A failure is left out, as it has been told at the end of its run."
  (append (when-let* ((problem (plist-get org-agent-routines-outlook :problem))) (list problem))
          (mapcar #'org-agent-routines-trouble
                  (seq-remove (lambda (routine) (equal (plist-get routine :state) "failed"))
                              (org-agent-routines-troubled)))))

(defun org-agent-routines--take (outlook)
  "Go by OUTLOOK from now on, unless a later one has overtaken it."
  (when (and org-agent-link-state
             (> (plist-get outlook :serial) (or (plist-get org-agent-routines-outlook :serial) 0)))
    (let ((told (org-agent-routines--complaints)))
      (setq org-agent-routines-outlook outlook)
      (mapc #'org-agent-notice (seq-difference (org-agent-routines--complaints) told)))
    (when (and (plist-get outlook :offer) (not org-agent-routines--offer))
      (setq org-agent-routines--offer (run-with-idle-timer 10 nil #'org-agent-routines--mention)))
    (org-agent-routines--arm)
    (force-mode-line-update t)
    (run-hooks 'org-agent-routines-outlook-hook)))

(defun org-agent-routines--hear (outlook)
  "Take OUTLOOK or, if it cannot know what the user has written, ask for another."
  (if (org-agent-authorship-news)
      (org-agent-routines--request 'routines nil #'org-agent-routines--take nil)
    (org-agent-routines--take outlook))
  nil)

(setf (alist-get 'outlook org-agent-methods) #'org-agent-routines--hear)

(defun org-agent-routines--follow-kernel ()
  "Forget the outlook of a kernel that is gone."
  (unless (eq org-agent-link-state 'ready)
    (setq org-agent-routines-outlook nil)
    (org-agent-routines--arm)
    (run-hooks 'org-agent-routines-outlook-hook)))

(defun org-agent-routines--lighter ()
  "Return the mode line's text for routines that need the user."
  (when (or (plist-get org-agent-routines-outlook :problem) (org-agent-routines-troubled))
    (propertize "Routine! " 'face 'warning 'mouse-face 'mode-line-highlight
                'help-echo "A routine has not run; mouse-1 says why"
                'local-map (make-mode-line-mouse-map 'mouse-1 #'org-agent-routines))))

;;;; The timer

(defun org-agent-routines--note-command ()
  "Note that the user is typing."
  (setq org-agent-routines--typed (float-time)))

(defun org-agent-routines--remaining (since seconds)
  "Return how many of the SECONDS after the time SINCE are still to come."
  (let ((passed (- (float-time) since)))
    ;; If the clock has been set back, there is no telling, and no reason to wait for hours.
    (if (< passed 0) 0 (max 0 (- seconds passed)))))

(defun org-agent-routines--pause ()
  "Return how long a pause must be.  Amid a routine, the user may just be thinking."
  (with-current-buffer (window-buffer)
    (if (and (buffer-modified-p) (derived-mode-p 'org-mode)
             (save-match-data (org-entry-get (window-point) "AGENT_SKILL")))
        (* 12 org-agent-routines-pause)
      org-agent-routines-pause)))

(defun org-agent-routines--wait ()
  "Return how many seconds must pass before the next tick, or nil if none is ahead."
  (when-let* ((wake (plist-get org-agent-routines-outlook :wake)))
    (max (float-time (time-subtract (date-to-time (concat (substring wake 0 19) "Z"))
                                    (date-to-time (format-time-string "%FT%TZ"))))
         (org-agent-routines--remaining org-agent-routines--typed (org-agent-routines--pause))
         (org-agent-routines--remaining org-agent-routines--rested org-agent-routines--beat)
         (org-agent-routines--remaining (or org-agent-routines--woke 0)
                                        (plist-get org-agent-routines-outlook :sync))
         (if (or (active-minibuffer-window) (bound-and-true-p isearch-mode)) 1 0))))

(defun org-agent-routines--arm ()
  "Set the timer for the next look at the clock, if there is a reason for one."
  (when org-agent-routines--timer
    (org-agent-routines--notice-sleep)
    (cancel-timer org-agent-routines--timer))
  (setq org-agent-routines--timer
        (when-let* ((wait (org-agent-routines--wait)))
          (run-at-time (min org-agent-routines--beat (max wait (if org-agent-routines--running 1 0)))
                       nil #'org-agent-routines--look))))

(defun org-agent-routines--notice-sleep ()
  "Take a timer that is long overdue to mean that the machine has just woken."
  (when (> (float-time (time-since (timer--time org-agent-routines--timer))) org-agent-routines--beat)
    (setq org-agent-routines--woke (float-time))))

(defun org-agent-routines--look ()
  "Have the kernel run what is due, if this is the moment."
  (org-agent-guard "Looking at the routines"
    (when org-agent-routines--timer (org-agent-routines--notice-sleep))
    (when-let* (((not org-agent-routines--running))
                ((not org-agent-applying))
                (wait (org-agent-routines--wait))
                ((<= wait 0)))
      (org-agent-routines--tick))
    (org-agent-routines--arm)))

(defun org-agent-routines--tick ()
  "Have the kernel run the first routine that is due."
  (setq org-agent-routines--running t)
  (cl-flet ((end (idle)
                 (setq org-agent-routines--running nil)
                 (when idle (setq org-agent-routines--rested (float-time)))))
    (org-agent-routines--request
     'tick nil
     (lambda (result) (end (not (plist-get result :run))) (org-agent-routines--ran result))
     (lambda (failure) (end t) (org-agent-link-report failure)))))

(defun org-agent-routines--request (method arguments then failed)
  "Call METHOD with ARGUMENTS once the kernel knows what the user has written.
THEN and FAILED are as for `org-agent-link-call'."
  (org-agent-authorship-flush
   (lambda () (org-agent-request method arguments then failed org-agent-routines--patience))))

(defun org-agent-routines--ran (result)
  "Tell the user of the run in RESULT, and take its outlook."
  (org-agent-routines--take (plist-get result :outlook))
  (pcase-let (((map (:name name) (:report report) (:failure failure) (:problem problem)
                    (:waiting waiting))
               (plist-get result :run)))
    (when name
      (org-agent-notice
       (cond (failure (format "%s failed: %s" name failure))
             (problem (format "%s %s, but %s" name (if report "ran" "was skipped") problem))
             ((not report) (format "%s was skipped: it is late, and does not catch up" name))
             (t (concat name (substitute-command-keys " ran: \\[org-agent-report]")
                        (and (> waiting 0)
                             (format "; %d to review" waiting)))))))))

;;;; Commands

(defun org-agent-routines--now ()
  "Return the routines as they are now."
  (org-agent-require-kernel)
  (org-agent-routines--take
   (org-agent-link-wait (apply-partially #'org-agent-routines--request 'routines nil)))
  (when-let* ((problem (plist-get org-agent-routines-outlook :problem)))
    (user-error "Org-agent: %s" problem))
  (plist-get org-agent-routines-outlook :routines))

(defun org-agent-routines--approve (routine)
  "Show the wording of ROUTINE, and return non-nil if the user approves it."
  (let ((buffer (get-buffer-create "*org-agent routine*"))
        (position (plist-get routine :position)))
    (with-current-buffer buffer
      (special-mode)
      (visual-line-mode)
      (let ((inhibit-read-only t))
        (erase-buffer)
        (insert (propertize (format "From %s, and not written in this Emacs:\n\n"
                                    (plist-get position :file))
                            'face 'shadow)
                (plist-get routine :text))
        (goto-char (point-min))))
    (when (unwind-protect
              (save-window-excursion
                (pop-to-buffer buffer)
                (y-or-n-p "Let this routine put your notes to a model? "))
            (kill-buffer buffer))
      (org-agent-routines--take
       (org-agent-request-now 'routines (list :approve (plist-get routine :wording))))
      t)))

;;;###autoload
(defun org-agent-approve-routines ()
  "Show each routine that came from outside Emacs, and ask whether it may run.
An approval is for that wording, on this machine."
  (interactive)
  (let ((unapproved (seq-filter (lambda (routine)
                                  (and (plist-get routine :text)
                                       (not (member (plist-get routine :state)
                                                    '("paused" "elsewhere")))))
                                (org-agent-routines--now))))
    (unless unapproved (user-error "No routine needs your approval"))
    (message "Approved %d of %d" (seq-count #'org-agent-routines--approve unapproved)
             (length unapproved))))

(defun org-agent-routines--selected (routines)
  "Return those of ROUTINES that are at point or on marked lines of the agenda."
  (let ((key (lambda (position) (list (plist-get position :file) (plist-get position :line)))))
    (delq nil (mapcar (lambda (position)
                        (seq-find (lambda (routine)
                                    (equal (funcall key position)
                                           (funcall key (plist-get routine :position))))
                                  routines))
                      (seq-uniq (ignore-error user-error (org-agent-position-selection)))))))

(defun org-agent-routines--choose (routines)
  "Ask for one of ROUTINES, or for the name of a skill that has none."
  (let ((used (mapcar (lambda (routine) (plist-get routine :skill)) routines)))
    (org-agent-ui-choose
     "Run now: "
     (or (append (mapcar (lambda (routine)
                           (cons (format "%s: %s" (plist-get routine :skill)
                                         (org-agent-routines--title routine))
                                 routine))
                         routines)
                 (mapcar (lambda (skill) (cons skill skill))
                         (seq-difference (plist-get org-agent-routines-outlook :skills) used)))
         (user-error "No skill has a heading with :ON: routine")))))

(defun org-agent-routines--run (choices)
  "Run each of CHOICES, a routine or a skill's name, and show its report."
  (when-let* ((choice (car choices)))
    (message "org-agent: running %s…" (if (stringp choice) choice (org-agent-routines--title choice)))
    (org-agent-routines--request
     'run-skill (if (stringp choice) (list :skill choice) (list :entry (plist-get choice :position)))
     (lambda (result)
       (when-let* ((report (plist-get (plist-get result :run) :report)))
         (display-buffer (org-agent-report-buffer (org-agent-path report))))
       (org-agent-routines--ran result)
       (org-agent-routines--run (cdr choices)))
     nil)))

;;;###autoload
(defun org-agent-run-skill (&optional skill)
  "Run a routine now, and show its report.  Its date stays as it is.
It is the routine at point, or those on the agenda's marked lines; otherwise
ask which.  From Lisp, SKILL is the name of a skill to run."
  (interactive)
  (let ((routines (org-agent-routines--now)))
    (org-agent-routines--run
     (seq-filter (lambda (choice)
                   (or (stringp choice) (not (plist-get choice :text))
                       (org-agent-routines--approve choice)))
                 (cond (skill (list (format "%s" skill)))
                       ((org-agent-routines--selected routines))
                       (t (list (org-agent-routines--choose routines))))))))

;;;###autoload
(defun org-agent-routines ()
  "List the routines, each with its next appointment or its obstacle."
  (interactive)
  (let ((routines (or (org-agent-routines--now)
                      (user-error "%s" (substitute-command-keys
                                        "There is no routine; try \\[org-agent-add-routines]")))))
    (with-help-window "*org-agent routines*"
      (with-current-buffer standard-output
        (visual-line-mode)
        (dolist (routine routines)
          (insert (format "%-22s" (or (plist-get routine :appointment) "")))
          (insert-text-button
           (org-agent-routines--title routine) 'follow-link t
           'action (lambda (_) (org-agent-position-visit (plist-get routine :position) t)))
          (insert (propertize (format " (%s)\n" (plist-get routine :skill)) 'face 'shadow))
          (when-let* ((why (if (equal (plist-get routine :state) "asks")
                               (org-agent-routines-trouble routine)
                             (org-string-nw-p (plist-get routine :why)))))
            (insert (propertize (concat why "\n") 'line-prefix "    " 'wrap-prefix "    "))))))))

;;;; The shipped routines

(defun org-agent-routines--mention ()
  "Say, once, that there are routines to be had."
  (when (plist-get org-agent-routines-outlook :offer)
    (org-agent-request
     'offer-routines nil
     (lambda (offered)
       (when offered
         (org-agent-notice (substitute-command-keys
                            "\\[org-agent-add-routines] adds a daily plan, a weekly review and more")))))))

(defun org-agent-routines--read-file ()
  "Ask for the agenda file that is to hold new routines, and return its name."
  (let* ((own (org-agent-path "routines.org"))
         (whole (seq-some (lambda (place)
                            (file-equal-p (expand-file-name place org-directory) org-directory))
                          (and (listp org-agenda-files) org-agenda-files)))
         (names (seq-uniq (mapcar #'org-agent-name (append (and whole (list own))
                                                           (org-agenda-files t))))))
    (org-agent-ui-choose
     (format-prompt "Add them to the agenda file" (car names))
     (mapcar (lambda (name) (cons name name)) names))))

;;;###autoload
(defun org-agent-add-routines ()
  "Offer each of the shipped routines, and add those chosen to an agenda file."
  (interactive)
  (unless (org-agenda-files t)
    (user-error "Routines live in an agenda file; set `org-agenda-files' first"))
  (let* ((offered (or (org-agent-request-now 'offer-routines nil)
                      (user-error "You have all of the shipped routines")))
         (chosen (seq-filter (pcase-lambda ((map (:title title) (:when time) (:about about)))
                               (y-or-n-p (format "%s, %s: %s Add it? " title time about)))
                             offered)))
    (if (not chosen)
        (message "No routine was added")
      (let ((file (org-agent-routines--read-file)))
        (org-agent-request-now
         'add-routines
         (list :file file
               :skills (vconcat (mapcar (lambda (routine) (plist-get routine :skill)) chosen))))
        ;; A new file may have changed what the agenda files are.
        (org-agent-feed-doubt-settings)
        (org-agent-routines--now)
        (message "Added to %s; they show in your agenda" file)))))

;;;; The mode

(defun org-agent-routines-setup ()
  "Start keeping the appointments."
  ;; A machine that has only just started has a sync to finish too.
  (setq org-agent-routines--woke
        (when-let* ((start (let ((default-directory "/")) (alist-get 'start (process-attributes 1)))))
          (float-time start))
        org-agent-routines--rested 0)
  (add-hook 'post-command-hook #'org-agent-routines--note-command)
  (add-hook 'org-agent-link-state-hook #'org-agent-routines--follow-kernel)
  (add-to-list 'mode-line-misc-info org-agent-routines--lighter))

(defun org-agent-routines-teardown ()
  "Stop keeping the appointments."
  (remove-hook 'post-command-hook #'org-agent-routines--note-command)
  (remove-hook 'org-agent-link-state-hook #'org-agent-routines--follow-kernel)
  (setq mode-line-misc-info (remove org-agent-routines--lighter mode-line-misc-info))
  (when org-agent-routines--offer (cancel-timer org-agent-routines--offer))
  (setq org-agent-routines--offer nil org-agent-routines--running nil)
  (org-agent-routines--follow-kernel))

(org-agent-define-part #'org-agent-routines-setup #'org-agent-routines-teardown)

(provide 'org-agent-routines)
;;; org-agent-routines.el ends here
